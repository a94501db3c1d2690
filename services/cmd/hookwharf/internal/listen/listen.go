// Package listen is a receiver for trying the service out: it registers itself, and verifies what arrives.
package listen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

// Arrival is a request, and how it was answered. Unless it is Verified, all that it holds is a stranger's word.
type Arrival struct {
	Time     time.Time   `json:"time"`
	Profile  string      `json:"profile"`
	ID       string      `json:"id"`
	Verified bool        `json:"verified"`
	Refusal  string      `json:"refusal,omitzero"`
	Status   int         `json:"status"`
	Header   http.Header `json:"headers"`
	Body     string      `json:"body"`
}

// Handler answers status to a request that one of the secrets verifies, or to any if there are none. It knows the
// profile by the signature's header, and reports each request before it answers.
func Handler(secrets []string, status int, report func(Arrival)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, webhook.DefaultMaxBody))
		name, id, construct := identify(r.Header)
		arrival := Arrival{Time: time.Now(), Profile: name, ID: id, Status: status, Header: r.Header, Body: string(body)}
		if err == nil && len(secrets) > 0 {
			var verifier *webhook.Verifier
			if verifier, err = construct(secrets...); err == nil {
				_, err = verifier.Verify(r.Header, body)
			}
			arrival.Verified = err == nil
		}
		if err != nil {
			arrival.Refusal, arrival.Status = err.Error(), webhook.StatusOf(err)
		}
		report(arrival)
		w.WriteHeader(arrival.Status)
	}
}

func identify(header http.Header) (name, id string, construct func(...string) (*webhook.Verifier, error)) {
	switch {
	case header.Get("X-Hub-Signature-256") != "":
		return profile.Chorus, header.Get("X-Chorus-Delivery-Id"), webhook.NewChorus
	case header.Get("Chab-Signature") != "":
		return profile.Chab, header.Get("Chab-Event-Id"), webhook.NewChab
	}
	return profile.Standard, cmp.Or(header.Get("Webhook-Id"), header.Get("Svix-Id")), webhook.NewStandard
}

// Serve answers requests until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("receive webhooks: %w", err)
	}
	return nil
}
