// Package calllimit bounds the calls that registration runs at once for each team. A call uses at most one database
// connection at a time, so this also bounds a team's connections, whether they execute or wait for its registry lock.
package calllimit

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/fair"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	maxWaitingCalls = 256
	// A DNS lookup holds two sockets for up to 3 seconds.
	maxLookups, maxLookupsPerTenant = 256, 16
	// Cancelling a statement closes its connection. A call that ends within this period after its caller has gone
	// keeps the connection, so a client cannot force a reconnection for each request.
	cancelGracePeriod = time.Second
)

// tenant is the owner of a share.
type tenant struct {
	team string
	// isManagement separates the host's calls about a team from the team's own, so that a team's load cannot delay
	// the call that pauses it or revokes its key.
	isManagement bool
	// A call for no team is counted by its caller and service, or if it is public, by its method.
	actor, operation string
}

// Limiter admits calls.
type Limiter struct {
	calls, lookups *fair.Semaphore[tenant]
	timeout        time.Duration
}

// New returns a Limiter for a pool of connectionCount connections. A fifth of them is left for authentication and
// background stages, and one tenant can use another fifth. timeout bounds a unary call, and so each of its statements.
func New(connectionCount int, timeout time.Duration) *Limiter {
	capacity := connectionCount - connectionCount/5
	// A call that is admitted later would have too little time left, and fail as if the database were unavailable.
	maxWait := timeout * 2 / 3
	return &Limiter{
		timeout: timeout,
		calls: fair.NewSemaphore[tenant](fair.Limits{
			Capacity: capacity, PerKey: max(1, connectionCount/5), Reserved: capacity / 3, MaxWaiters: maxWaitingCalls, MaxWait: maxWait,
		}),
		lookups: fair.NewSemaphore[tenant](fair.Limits{
			Capacity: maxLookups, PerKey: maxLookupsPerTenant, Reserved: maxLookups / 2, MaxWaiters: maxWaitingCalls, MaxWait: maxWait,
		}),
	}
}

// Wrap returns a registrar that adds services to server with their calls limited. The limit applies inside the
// server's interceptor, where the caller and the request are known.
func (l *Limiter) Wrap(server grpc.ServiceRegistrar) grpc.ServiceRegistrar {
	return registrar{server, l}
}

type registrar struct {
	server  grpc.ServiceRegistrar
	limiter *Limiter
}

func (r registrar) RegisterService(service *grpc.ServiceDesc, implementation any) {
	limited := *service
	limited.Methods, limited.Streams = slices.Clone(service.Methods), slices.Clone(service.Streams)
	for i, method := range service.Methods {
		limited.Methods[i].Handler = func(server any, ctx context.Context, decode func(any) error, outer grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(server, ctx, decode,
				func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
					return outer(ctx, request, info, func(ctx context.Context, request any) (any, error) {
						return r.limiter.runUnary(ctx, request, info.FullMethod, handler)
					})
				})
		}
	}
	for i, method := range service.Streams {
		limited.Streams[i].Handler = func(server any, stream grpc.ServerStream) error {
			s := &slot{limiter: r.limiter, tenant: tenant{operation: method.StreamName}}
			if err := s.acquire(stream.Context()); err != nil {
				return err
			}
			defer s.release()
			return method.Handler(server, stream)
		}
	}
	r.server.RegisterService(&limited, implementation)
}

func (l *Limiter) runUnary(ctx context.Context, request any, method string, handler grpc.UnaryHandler) (any, error) {
	deadline := time.Now().Add(l.timeout)
	s := &slot{limiter: l, tenant: identifyTenant(auth.CallerFrom(ctx), method, request)}
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.release()
	extended, cancelExtended := wait.WithGracePeriod(ctx, cancelGracePeriod)
	defer cancelExtended()
	bounded, cancel := context.WithDeadline(extended, deadline)
	defer cancel()
	response, err := handler(context.WithValue(bounded, slotKey{}, s), request)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = ctx.Err() // distinguishes a deadline from a cancellation
	}
	return response, err
}

func identifyTenant(caller *auth.Caller, method string, request any) tenant {
	if caller == nil {
		return tenant{operation: method}
	}
	if caller.Team != "" {
		return tenant{team: caller.Team}
	}
	if named, ok := request.(interface{ GetTeamId() string }); ok && named.GetTeamId() != "" {
		return tenant{team: named.GetTeamId(), isManagement: true, operation: path.Dir(method)}
	}
	return tenant{actor: caller.Actor, operation: path.Dir(method)}
}

// slot is one call's permission to use the database.
type slot struct {
	limiter *Limiter
	tenant  tenant
	isHeld  bool
}

type slotKey struct{}

func (s *slot) acquire(ctx context.Context) error {
	err := s.limiter.calls.Acquire(ctx, s.tenant, 1)
	s.isHeld = err == nil
	return err
}

func (s *slot) release() {
	if s.isHeld {
		s.limiter.calls.Release(s.tenant, 1)
		s.isHeld = false
	}
}

// RunWithoutSlot releases the call's slot while work runs, for work that waits for something other than the database.
// The call must hold no connection. If it returns an error, the call must end without using the database.
func RunWithoutSlot(ctx context.Context, work func() error) error {
	s, ok := ctx.Value(slotKey{}).(*slot)
	if !ok {
		return work()
	}
	s.release()
	if err := work(); err != nil {
		return err
	}
	return s.acquire(ctx)
}

// CheckURL is guard.CheckURL, run as a lookup: slow DNS then holds none of the tenant's call slots.
func CheckURL(ctx context.Context, guard *egress.Guard, field, url string, rules egress.Rules) error {
	return runLookup(ctx, func() error { return guard.CheckURL(ctx, field, url, rules) })
}

// runLookup is RunWithoutSlot for work that resolves names. It runs within the tenant's share of concurrent lookups.
func runLookup(ctx context.Context, work func() error) error {
	s, ok := ctx.Value(slotKey{}).(*slot)
	if !ok {
		return work()
	}
	return RunWithoutSlot(ctx, func() error {
		if err := s.limiter.lookups.Acquire(ctx, s.tenant, 1); err != nil {
			return err
		}
		defer s.limiter.lookups.Release(s.tenant, 1)
		return work()
	})
}
