// Package gateway is the HTTP face of the gRPC API: REST, its OpenAPI description, MCP and the dashboard. It has no
// database, and every call that it makes carries the caller's own key.
package gateway

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc"
)

// Config is what a gateway needs.
type Config struct {
	// The connections must give each call a deadline, so that a frozen service shows as 503.
	Registration grpc.ClientConnInterface
	Materializer grpc.ClientConnInterface
	// Dashboard, if set, serves every path outside the API, as it was requested.
	Dashboard http.Handler
	// PublicURL is the address that sign-in links begin with. Unset, it is the one that the link's request used.
	PublicURL string
	// Version is shown in the OpenAPI document and to MCP clients.
	Version string
	Logger  *slog.Logger
}

// Gateway is an http.Handler.
type Gateway struct {
	api   *api
	other *http.ServeMux
}

// New makes a gateway. It calls no service until a request comes.
func New(config Config) *Gateway {
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	g := &Gateway{api: newAPI(config), other: http.NewServeMux()}
	g.other.Handle("/healthz", readOnly(serveHealth))
	g.other.Handle("/readyz", readOnly(readiness(config)))
	g.other.Handle("/openapi.json", readOnly(serveOpenAPI(config.Version)))
	g.other.Handle("/mcp", g.api.serveMCP(config))
	if config.Dashboard != nil {
		g.other.Handle("/", g.api.limitDashboard(config.Dashboard))
	} else {
		g.other.Handle("/", g.api)
	}
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refuseExcessHeaders(w, r) {
		return
	}
	normalizePath(r)
	if isAPIPath(r.URL.Path) {
		g.api.ServeHTTP(w, r)
		return
	}
	g.other.ServeHTTP(w, r)
}

// Server returns an HTTP server for a handler, with limits that keep a slow or silent client from holding it.
func Server(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		WriteTimeout:      2 * readTimeout,
		// Longer than the minute or so for which load balancers and clients keep a connection, so that they close first.
		IdleTimeout:    120 * time.Second,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

// isAdminPath reports whether a path is one of those that answer in Chorus's style.
func isAdminPath(path string) bool { return under(path, "/admin") || under(path, "/briefing") }

func under(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/')
}

func readOnly(serve http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			(&bodyReader{writer: w, request: r}).discard()
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
			return
		}
		serve(w, r)
	})
}
