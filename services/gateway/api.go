package gateway

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

const contentType = "application/json"

// api serves the REST routes: grpc-gateway's generated handlers, with our JSON, envelopes and errors.
type api struct {
	mux       *runtime.ServeMux
	fixed     map[string]bool // the routes' paths that have no variable
	limits    limits
	tenants   tenantCache
	logger    *slog.Logger
	publicURL string

	registration, materializer grpc.ClientConnInterface
}

func newAPI(config Config) *api {
	a := &api{
		fixed: fixedPaths(), logger: config.Logger, publicURL: config.PublicURL,
		limits: newLimits(), tenants: newTenantCache(), registration: config.Registration, materializer: config.Materializer,
	}
	none := func(string) (string, bool) { return "", false }
	a.mux = runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, marshaler{}),
		runtime.WithMiddlewares(a.admit),
		runtime.WithOutgoingHeaderMatcher(none),
		runtime.WithOutgoingTrailerMatcher(none),
		runtime.WithForwardResponseRewriter(a.envelop),
		runtime.WithErrorHandler(a.serveError),
		runtime.WithRoutingErrorHandler(a.serveRoutingError),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptSlash),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithDisableHTTPMethodOverride(),
	)
	mountServices(a.mux, config.Registration, config.Materializer)
	return a
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && r.URL.Path == apidoc.ImportPath {
		a.serveImport(w, r)
		return
	}
	escapeEventTypeName(r.URL)
	x := newExchange(w, r)
	defer x.reservation.release()
	a.mux.ServeHTTP(w, r.WithContext(x)) // a copy, which admit modifies
}

// admit runs between routing and the generated handler. It refuses what is wrong whatever the route, and reads the body.
func (a *api) admit(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, pathParams map[string]string) {
		x := exchangeOf(r.Context())
		// GET /v1/events/batch is a wrong method, not a search for the event "batch".
		if len(pathParams) > 0 && a.fixed[r.URL.Path] {
			a.serveRoutingError(x, nil, nil, w, r, http.StatusMethodNotAllowed)
			return
		}
		if x.routed = true; x.probing {
			return
		}
		err := checkHeaders(x.request.Header)
		if err == nil {
			err = checkPath(pathParams)
		}
		if err == nil && isEmit(r) {
			err = a.admitEmit(x)
		} else if err == nil {
			err = a.admitCall(x)
		}
		if err != nil {
			a.serveError(x, nil, nil, w, r, err)
			return
		}
		// The generated code would let unknown parameters pass; exchange.bind reads the query instead.
		address := *r.URL
		x.pathParams, x.query, address.RawQuery = pathParams, address.RawQuery, ""
		r.URL, r.Body = &address, x
		// It would also interpret headers such as Grpc-Timeout; upstream.Invoke forwards the ones that the API has.
		r.Header, r.Host, r.RemoteAddr = nil, "", ""
		next(w, r, pathParams)
	}
}

func (a *api) serveRoutingError(ctx context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, status int) {
	x := exchangeOf(ctx)
	if x.probing {
		return
	}
	err := apierror.NotFound("route")
	if status == http.StatusMethodNotAllowed {
		err = apierror.New(codes.Unimplemented, reasonWrongMethod, "this route does not take %.20s", r.Method)
		w.Header().Set("Allow", strings.Join(a.allowedMethods(x, r), ", "))
	}
	a.serveError(ctx, nil, nil, w, r, err)
}

// allowedMethods routes the request under each method, without serving it: the mux does not tell what it holds.
func (a *api) allowedMethods(x *exchange, r *http.Request) (allowed []string) {
	probe := *r
	x.probing = true
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		probe.Method, x.routed = method, false
		if a.mux.ServeHTTP(x.writer, &probe); x.routed {
			allowed = append(allowed, method)
		}
	}
	x.probing, x.routed = false, false
	return allowed
}

// envelop turns a response into its body, and sends the status that goes with it.
func (a *api) envelop(ctx context.Context, response proto.Message) (any, error) {
	x := exchangeOf(ctx)
	if link, ok := response.(*hookwharfv1.PortalLink); ok {
		link.Url = origin(a.publicURL, x.request) + link.GetUrl()
	}
	body, err := restjson.Envelope(response, x.id)
	if err != nil {
		return nil, fmt.Errorf("encoding the response: %w", err)
	}
	if status, ok := successStatus[x.method]; ok {
		x.writer.WriteHeader(status)
	}
	return append(body, '\n'), nil
}

// marshaler joins restjson to grpc-gateway. No route streams, so the rest of the interface is never called.
type marshaler struct{ runtime.Marshaler }

func (marshaler) ContentType(any) string { return contentType }

// Marshal passes on what envelop made.
func (marshaler) Marshal(body any) ([]byte, error) { return body.([]byte), nil }

// NewDecoder is given the request's body, which admit replaced with the exchange.
func (marshaler) NewDecoder(body io.Reader) runtime.Decoder { return body.(*exchange) }
