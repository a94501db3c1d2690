package idempotency

import (
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/auth"
)

// Mutate runs an administrative mutation in a transaction, at most once for the call's Idempotency-Key, if it has one.
// The request's type names the command. check, unless nil, runs first, outside the transaction, and is
// skipped for a retry.
func Mutate[A proto.Message](
	ctx context.Context, s Store, request proto.Message, check func() error, run func(tx pgx.Tx) (A, error),
) (answer A, err error) {
	caller := auth.CallerFrom(ctx)
	command, err := FromHeader(ctx, caller.Actor, caller.TeamID, string(proto.MessageName(request)), request)
	if err != nil {
		return answer, err
	}
	command.Check = check
	answer, _, err = Do(ctx, s, command, func(tx pgx.Tx) (A, Subject, error) {
		answer, err := run(tx)
		return answer, Subject{}, err
	})
	return answer, err
}
