// Package expression calls the filter evaluator for API requests. It bounds the wait for the team's turn, and returns
// API errors. Callers must hold no transaction or database connection.
package expression

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/filter"
)

// maxWait is below the default request timeout, so that a team's own expensive filters give it a 429 and not a 503.
const maxWait = 5 * time.Second

// ErrBusy is returned when the team's share of filter time does not cover the request within maxWait.
var ErrBusy = apierror.RateLimited(time.Second,
	"this team's filter expressions are using all of its share of processor time; retry later, or simplify them")

// Validate refuses text, under the field filters.expression, unless it is empty or can be a filter.
func Validate(ctx context.Context, evaluator *filter.Evaluator, teamID int64, text string) error {
	if text == "" {
		return nil
	}
	if strings.ContainsRune(text, 0) {
		return apierror.Invalid(filter.Field, `may not hold a NUL character; write it as \u0000 in a CEL string`)
	}
	waitCtx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	return translateError(ctx, evaluator.Validate(waitCtx, teamID, text))
}

// Evaluate returns one result for each of texts.
func Evaluate(ctx context.Context, evaluator *filter.Evaluator, teamID int64, event *delivery.Event, texts ...string) ([]filter.Result, error) {
	waitCtx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	results, err := evaluator.Evaluate(waitCtx, teamID, event, texts)
	return results, translateError(ctx, err)
}

func translateError(ctx context.Context, err error) error {
	invalid, isInvalid := errors.AsType[*filter.InvalidError](err)
	switch {
	case err == nil:
		return nil
	case isInvalid:
		return apierror.Invalid(filter.Field, "%s", invalid.Reason)
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return ErrBusy
	}
	// The sandbox has logged the cause.
	unavailable := apierror.New(codes.Unavailable, apierror.ReasonUnavailable, "the process that evaluates filter expressions failed; retry the request")
	unavailable.RetryAfter = time.Second
	return unavailable
}
