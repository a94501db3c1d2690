package idempotency

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// The rules of the Idempotency-Key header.
const (
	minHeaderKey   = 8
	maxHeaderKey   = 255
	headerLifetime = 24 * time.Hour
)

// FromHeader describes a /v1 mutation, whose key is the call's idempotency-key metadata, if it has any.
func FromHeader(ctx context.Context, actor string, team int64, name string, request proto.Message) (Command, error) {
	c := Command{
		Actor: actor, Name: name, TeamID: team, Request: request,
		Lifetime: headerLifetime, ConflictReason: apierror.ReasonKeyConflict,
	}
	keys := headers.All(ctx, headers.IdempotencyKey)
	if len(keys) == 0 {
		return c, nil
	}
	if len(keys) > 1 {
		return c, apierror.InvalidIdempotencyKey("may be given only once")
	}
	c.Key = keys[0]
	if len(c.Key) < minHeaderKey || len(c.Key) > maxHeaderKey || !ascii.Visible(c.Key) {
		return c, apierror.InvalidIdempotencyKey("must be %d to %d visible ASCII characters", minHeaderKey, maxHeaderKey)
	}
	return c, nil
}
