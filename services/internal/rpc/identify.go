package rpc

import (
	"context"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/auth"
)

// identifier implements CallerService.
type identifier struct {
	api.UnimplementedCallerServiceServer
}

func (identifier) Identify(ctx context.Context, _ *api.IdentifyRequest) (*api.IdentifyResponse, error) {
	caller := auth.CallerFrom(ctx)
	return &api.IdentifyResponse{Team: caller.Team, Actor: caller.Actor}, nil
}
