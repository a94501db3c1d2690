// Package dashboard renders the web pages. It holds no state and no right of its own: each page is made of gRPC calls
// that carry the visitor's session, so the services decide what may be seen and done.
package dashboard

import (
	"log/slog"
	"net/http"
	"net/url"

	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

const (
	root = "/dashboard"

	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// Config is what the dashboard needs.
type Config struct {
	Registration grpc.ClientConnInterface
	// PublicURL is where browsers reach the gateway, if that is known. With https, cookies are always Secure.
	PublicURL string
	Logger    *slog.Logger
}

type dashboard struct {
	sessions   hookwharfv1.SessionServiceClient
	accounts   hookwharfv1.AccountServiceClient
	insights   hookwharfv1.InsightServiceClient
	endpoints  hookwharfv1.EndpointServiceClient
	deliveries hookwharfv1.DeliveryServiceClient
	replays    hookwharfv1.ReplayServiceClient
	events     hookwharfv1.EventServiceClient
	chorus     hookwharfv1.ChorusServiceClient

	alwaysHTTPS bool
	logger      *slog.Logger
}

// New returns the handler of /dashboard, to which it also leads from /.
func New(config Config) http.Handler {
	conn := config.Registration
	d := &dashboard{
		sessions: hookwharfv1.NewSessionServiceClient(conn), accounts: hookwharfv1.NewAccountServiceClient(conn),
		insights: hookwharfv1.NewInsightServiceClient(conn), endpoints: hookwharfv1.NewEndpointServiceClient(conn),
		deliveries: hookwharfv1.NewDeliveryServiceClient(conn), replays: hookwharfv1.NewReplayServiceClient(conn),
		events: hookwharfv1.NewEventServiceClient(conn), chorus: hookwharfv1.NewChorusServiceClient(conn),
		logger: config.Logger,
	}
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(d.open(func(*visit) error { return errCrossSite }))
	if public, err := url.Parse(config.PublicURL); err == nil && public.Host != "" {
		d.alwaysHTTPS = public.Scheme == "https"
		_ = sameOrigin.AddTrustedOrigin(public.Scheme + "://" + public.Host) // a scheme and a host are an origin
	}
	pages := sameOrigin.Handler(d.routes())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		pages.ServeHTTP(w, r)
	})
}

func (d *dashboard) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/", d.open(func(*visit) error { return errNoPage }))
	mux.Handle("GET /{$}", http.RedirectHandler(root, http.StatusFound))
	mux.Handle("GET /dashboard/{$}", http.RedirectHandler(root, http.StatusFound))
	mux.HandleFunc("GET /dashboard/assets/{name}", serveAsset)

	for pattern, serve := range map[string]page{
		"GET /dashboard/sign-in":           (*visit).signInForm,
		"POST /dashboard/sign-in":          (*visit).signIn,
		"GET /dashboard/sign-in/operator":  (*visit).operatorSignInForm,
		"POST /dashboard/sign-in/operator": (*visit).operatorSignIn,
		"GET /dashboard/link":              (*visit).linkForm,
		"POST /dashboard/link":             (*visit).redeemLink,
		"POST /dashboard/sign-out":         (*visit).signOut,
	} {
		mux.Handle(pattern, d.open(serve))
	}

	const team, operator = root + "/teams/{team}", root + "/operator"
	for pattern, serve := range map[string]page{
		"GET " + root: (*visit).home,
		"GET " + team: (*visit).home,

		"GET " + team + "/endpoints":               (*visit).listEndpoints,
		"GET " + team + "/endpoints/new":           (*visit).newEndpointForm,
		"POST " + team + "/endpoints/new":          (*visit).createEndpoint,
		"GET " + team + "/endpoints/{id}":          (*visit).showEndpoint,
		"GET " + team + "/endpoints/{id}/edit":     (*visit).editEndpointForm,
		"POST " + team + "/endpoints/{id}/edit":    (*visit).updateEndpoint,
		"POST " + team + "/endpoints/{id}/state":   (*visit).switchEndpoint,
		"GET " + team + "/endpoints/{id}/rotate":   (*visit).rotateForm,
		"POST " + team + "/endpoints/{id}/rotate":  (*visit).rotateSecret,
		"GET " + team + "/endpoints/{id}/test":     (*visit).testForm,
		"POST " + team + "/endpoints/{id}/test":    (*visit).sendTest,
		"GET " + team + "/endpoints/{id}/delete":   (*visit).deleteForm,
		"POST " + team + "/endpoints/{id}/delete":  (*visit).deleteEndpoint,
		"GET " + team + "/endpoints/{id}/replay":   (*visit).replayForm,
		"POST " + team + "/endpoints/{id}/replay":  (*visit).replayWindow,
		"GET " + team + "/endpoints/{id}/progress": (*visit).replayProgress,

		"GET " + team + "/deliveries":              (*visit).listDeliveries,
		"GET " + team + "/deliveries/{id}":         (*visit).showDelivery,
		"GET " + team + "/deliveries/{id}/request": (*visit).showSentRequest,
		"POST " + team + "/deliveries/{id}/replay": (*visit).replayDelivery,
		"GET " + team + "/events":                  (*visit).listEvents,
		"GET " + team + "/events/{id}":             (*visit).showEvent,
		"GET " + team + "/event-types":             (*visit).listEventTypes,

		"GET " + operator:                                     (*visit).overview,
		"GET " + operator + "/teams":                          (*visit).listTeams,
		"POST " + operator + "/teams/{id}/state":              (*visit).switchTeam,
		"GET " + operator + "/audit":                          (*visit).listAudit,
		"GET " + operator + "/chorus":                         (*visit).listWebhooks,
		"GET " + operator + "/chorus/webhooks/{id}":           (*visit).showWebhook,
		"GET " + operator + "/chorus/outbox":                  (*visit).listOutbox,
		"GET " + operator + "/chorus/dead-letters":            (*visit).listDeadLetters,
		"GET " + operator + "/chorus/deliveries/{id}":         (*visit).showWebhookDelivery,
		"POST " + operator + "/chorus/deliveries/{id}/replay": (*visit).replayWebhookDelivery,
	} {
		mux.Handle(pattern, d.signedIn(serve))
	}
	return mux
}
