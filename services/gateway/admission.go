package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/services/gateway/dashboard"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

const keyCheckTimeout = 2 * time.Second

var errTeamCannotEmit = errors.New("a team's credential cannot emit")

func isEmit(r *http.Request) bool {
	return r.Method == http.MethodPost && (r.URL.Path == "/v1/events" || r.URL.Path == "/v1/events/batch")
}

// checkKey returns the service's refusal of the request's key, if it refuses it. It is for errors that the gateway finds
// by itself, so that a bad key is 401 whatever else is wrong.
func (a *api) checkKey(x *exchange) error {
	key := x.request.Header["Authorization"]
	if !isForwardable(key) {
		return nil // checkHeaders refuses it
	}
	service := a.registration
	if isEmit(x.request) {
		service = a.materializer
	}
	ctx, cancel := context.WithTimeout(x.request.Context(), keyCheckTimeout)
	defer cancel()
	if _, err := fetchTenant(ctx, service, key[0], x.id); status.Code(err) == codes.Unauthenticated {
		return err
	}
	return nil
}

// admitEmit reads an emit's body. A small one needs no call to a service, and no emit needs registration.
func (a *api) admitEmit(x *exchange) error {
	err := x.body.readAll(maxBody, func(size int) error {
		caller, err := a.tenants.identify(x, a.materializer, x.request.Header.Get("Authorization"))
		if err != nil {
			return err
		}
		if caller.team != "" {
			return errTeamCannotEmit
		}
		x.reservation.tenant = caller
		return x.reservation.reserveBody(x.request.Context(), a.limits, size)
	})
	if errors.Is(err, errTeamCannotEmit) {
		// The materializer refuses the empty request as it would have refused this one.
		x.body.discard()
		return nil
	}
	return err
}

// admitCall waits for the caller's turn, and reads the body of a request for registration.
func (a *api) admitCall(x *exchange) error {
	caller, err := a.tenants.identify(x, a.registration, x.request.Header.Get("Authorization"))
	// With a bad key, a request without a large body is forwarded, so that its refusal is counted and traced under its RPC.
	if err != nil && (status.Code(err) != codes.Unauthenticated || x.request.ContentLength < 0 || x.request.ContentLength > smallBody) {
		return err
	}
	return a.admitTenant(x, caller.actingFor(x.request.Header.Get("Hookwharf-Team")))
}

func (a *api) admitTenant(x *exchange, caller tenant) error {
	limit := rpc.MaxTeamRequestBytes
	if x.reservation.tenant = caller; caller.hasRole() {
		limit = maxBody
	}
	if err := x.reservation.acquireRequestSlot(x.request.Context(), a.limits); err != nil {
		return err
	}
	return x.body.readAll(limit, func(size int) error { return x.reservation.reserveBody(x.request.Context(), a.limits, size) })
}

// serveAdmitted passes an admitted request to a handler that reads the body itself.
func serveAdmitted(x *exchange, handler http.Handler) {
	request := *x.request
	request.Body = io.NopCloser(bytes.NewReader(x.body.data))
	handler.ServeHTTP(x.writer, &request)
}

// limitDashboard charges the dashboard's requests to the same shares as the API's.
func (a *api) limitDashboard(pages http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{Context: r.Context(), writer: w, request: r, body: bodyReader{writer: w, request: r}}
		defer x.reservation.release()
		var visitor tenant
		if token := dashboard.FindSessionToken(r); token != "" {
			// The page reports an ended session or an unavailable service.
			visitor, _ = a.tenants.identify(x, a.registration, "Bearer "+token)
		}
		err := a.admitTenant(x, visitor)
		if err == nil {
			serveAdmitted(x, pages)
			return
		}
		x.reservation.release()
		x.body.discard()
		public, _ := apierror.Translate(err)
		refusal := client.ErrorOf(public)
		if refusal.Retryable() {
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, refusal.Message, httpStatus(refusal, true))
	}
}
