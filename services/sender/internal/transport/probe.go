package transport

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// probeDelay is how long an operation may take before the resource that it depends on is probed.
	probeDelay = time.Second
	// probeTimeout allows for one retransmitted SYN.
	probeTimeout = 3 * time.Second
)

// checkFunc tests a local resource without involving any receiver. It returns nil or a local fault.
type checkFunc func(ctx context.Context) error

// probe distinguishes a local fault from a receiver's. Concurrent callers share one check.
type probe struct{ group singleflight.Group }

// run calls check under probeTimeout. No request's deadline applies, since a receiver can influence how much is left.
func (p *probe) run(check checkFunc) error {
	_, err, _ := p.group.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		return nil, check(ctx)
	})
	return err
}

// cancelOnFault returns a context for one operation. If stop is not called within probeDelay, it runs check, and cancels
// the context if that fails. stop returns the fault, or nil.
func (p *probe) cancelOnFault(ctx context.Context, check checkFunc) (operationCtx context.Context, stop func() error) {
	operationCtx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(probeDelay, func() {
		if fault := p.run(check); fault != nil {
			cancel(fault)
		}
	})
	return operationCtx, func() error {
		timer.Stop()
		cancel(nil)
		if fault, ok := errors.AsType[*Error](context.Cause(operationCtx)); ok {
			return fault
		}
		return nil
	}
}
