package rpc

import (
	"context"

	"go.opentelemetry.io/otel/metric"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type method struct {
	implementation any
	handler        grpc.MethodHandler
	succeeded      []metric.RecordOption
	roleBudget     *requestBudget
}

// source gives a call its request. It may fill the empty one that it is offered, or return another.
type source func(ctx context.Context, empty any) (request any, err error)

// call runs a unary method, whether it came over the network, in a bundle or from this process.
func (s *Server) call(ctx context.Context, name string, read source) (response any, err error) {
	called, ok := s.methods[name]
	if !ok {
		return nil, status.Errorf(codes.Unimplemented, "unknown method %s", name)
	}
	// The generated handler would decode the request before anyone has looked at the key.
	return called.handler(called.implementation, ctx, func(any) error { return nil },
		func(ctx context.Context, empty any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			return s.intercept(ctx, empty, info, func(ctx context.Context, empty any) (any, error) {
				request, err := read(ctx, empty)
				if err == nil {
					err = checkText(request)
				}
				if err != nil {
					return nil, err
				}
				return handler(ctx, request)
			})
		})
}
