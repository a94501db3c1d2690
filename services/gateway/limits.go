package gateway

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/fair"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

const (
	// maxTeamRequests bounds a team's requests in progress, and so the responses that it has not read.
	maxTeamRequests    = 16
	maxWaitingRequests = 512
	maxWait            = 10 * time.Second
	// mediumBody separates ordinary events from bulk uploads, which share a key but must not wait for each other.
	mediumBody = 256 << 10
)

// limits are the gateway's shared resources. The budgets count a body once and add up to 96 MiB. A request holds up to
// three copies: the body, its decoded strings, and the message that gRPC has yet to send.
type limits struct {
	teamRequests, teamBodies, mediumBodies, largeBodies *fair.Semaphore[tenant]
}

func newLimits() limits {
	newSemaphore := func(capacity, perTenant, reserved int) *fair.Semaphore[tenant] {
		return fair.NewSemaphore[tenant](fair.Limits{
			Capacity: capacity, PerKey: perTenant, Reserved: reserved, MaxWaiters: maxWaitingRequests, MaxWait: maxWait,
		})
	}
	return limits{
		teamRequests: newSemaphore(64*maxTeamRequests, maxTeamRequests, 32*maxTeamRequests),
		teamBodies:   newSemaphore(32<<20, 2*rpc.MaxTeamRequestBytes, 16<<20),
		mediumBodies: newSemaphore(24<<20, 16<<20, 4<<20),
		largeBodies:  newSemaphore(40<<20, 32<<20, 8<<20),
	}
}

// reservation is what one request holds of the limits.
type reservation struct {
	tenant      tenant
	requestSlot *fair.Semaphore[tenant]
	bodyBudget  *fair.Semaphore[tenant]
	bodyBytes   int
}

// acquireRequestSlot waits for one of the team's slots. A key with a role needs none.
func (r *reservation) acquireRequestSlot(ctx context.Context, l limits) error {
	if r.tenant.team == "" {
		return nil
	}
	err := l.teamRequests.Acquire(ctx, r.tenant, 1)
	if err == nil {
		r.requestSlot = l.teamRequests
	}
	return err
}

// reserveBody waits until the tenant may hold a body of size bytes. It replaces an earlier reservation, which it
// releases first: requests that each held part of a budget while waiting for more could deadlock.
func (r *reservation) reserveBody(ctx context.Context, l limits, size int) error {
	r.releaseBody()
	budget := l.teamBodies
	if r.tenant.hasRole() {
		if budget = l.largeBodies; size <= mediumBody {
			budget = l.mediumBodies
		}
	}
	err := budget.Acquire(ctx, r.tenant, size)
	if err == nil {
		r.bodyBudget, r.bodyBytes = budget, size
	}
	if errors.Is(err, fair.ErrBusy) && r.tenant.hasRole() {
		busy := apierror.New(codes.Unavailable, apierror.ReasonUnavailable, "too many large requests are in progress")
		busy.RetryAfter = time.Second
		return busy
	}
	return err
}

func (r *reservation) releaseBody() {
	if r.bodyBudget != nil {
		r.bodyBudget.Release(r.tenant, r.bodyBytes)
		r.bodyBudget = nil
	}
}

func (r *reservation) release() {
	r.releaseBody()
	if r.requestSlot != nil {
		r.requestSlot.Release(r.tenant, 1)
		r.requestSlot = nil
	}
}
