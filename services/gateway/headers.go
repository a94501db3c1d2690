package gateway

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

const (
	requestIDHeader = "X-Request-Id"
	maxRequestID    = 128
	maxHeaderValue  = 1024
	maxTraceState   = 4096
	// maxHeaderFields bounds the memory of a waiting request: 64 KiB of empty fields take about 1 MiB once parsed.
	maxHeaderFields = 200
)

// forwardedHeaders maps the headers that reach the services to their metadata keys.
var forwardedHeaders = [...]struct{ name, key string }{
	{"Authorization", headers.Authorization},
	{"Hookwharf-Team", headers.Team},
	{"Idempotency-Key", headers.IdempotencyKey},
	{"Traceparent", headers.TraceParent},
	{"Tracestate", headers.TraceState},
	{requestIDHeader, headers.RequestID},
}

// Header values that every response shares.
var (
	noStore = []string{"no-store"}
	noSniff = []string{"nosniff"}
)

// refuseExcessHeaders responds with 431 and returns true if r has more than maxHeaderFields.
func refuseExcessHeaders(w http.ResponseWriter, r *http.Request) bool {
	fieldCount := 0
	for _, values := range r.Header {
		fieldCount += len(values)
	}
	if fieldCount <= maxHeaderFields {
		return false
	}
	r.Header = http.Header{} // the server retains r while it drains the body
	w.Header().Set("Connection", "close")
	http.Error(w, fmt.Sprintf("a request may have at most %d header fields", maxHeaderFields), http.StatusRequestHeaderFieldsTooLarge)
	return true
}

// requestID returns the caller's id for the request if it is fit to log, or a new one.
func requestID(header http.Header) string {
	if given := header[requestIDHeader]; len(given) == 1 && given[0] != "" && len(given[0]) <= maxRequestID &&
		ascii.Visible(given[0]) {
		return given[0]
	}
	var random [16]byte
	binary.BigEndian.PutUint64(random[:8], rand.Uint64()) //nolint:gosec // unique, not secret
	binary.BigEndian.PutUint64(random[8:], rand.Uint64()) //nolint:gosec // as above
	return string(hex.AppendEncode(append(make([]byte, 0, 40), "req_"...), random[:]))
}

// checkHeaders refuses a request without a key before its body is read, and any header that changes the meaning of a
// request but could not be forwarded: dropping a team or an idempotency key would do the wrong thing silently.
func checkHeaders(header http.Header) error {
	switch key := header["Authorization"]; {
	case len(key) == 0:
		return apierror.New(codes.Unauthenticated, "api_token_missing", "send an API key as Authorization: Bearer <key>")
	case !isForwardable(key):
		return apierror.New(codes.Unauthenticated, "invalid_api_token", "the Authorization header does not hold one API key")
	}
	if values := header["Hookwharf-Team"]; len(values) > 0 && !isForwardable(values) {
		return apierror.Invalid("Hookwharf-Team", "must be sent once, as at most %d printable ASCII characters", maxHeaderValue)
	}
	if values := header["Idempotency-Key"]; len(values) > 0 && (!isForwardable(values) || len(values[0]) > event.MaxText) {
		return apierror.InvalidIdempotencyKey("must be sent once, as at most %d printable ASCII characters", event.MaxText)
	}
	// A trace that cannot be followed is no reason to refuse an event.
	if values := header["Traceparent"]; len(values) > 0 && !isForwardable(values) {
		delete(header, "Traceparent")
	}
	// W3C Trace Context allows several tracestate headers, which form one list, and tabs between members.
	if values := header["Tracestate"]; len(values) > 0 {
		traceState := strings.ReplaceAll(strings.Join(values, ","), "\t", " ")
		header["Tracestate"] = []string{traceState}
		if len(traceState) > maxTraceState || !ascii.Printable(traceState) {
			delete(header, "Tracestate")
		}
	}
	return nil
}

// toMetadata returns the metadata for a request that checkHeaders has accepted.
func toMetadata(header http.Header) metadata.MD {
	forwarded := metadata.MD{}
	for _, h := range &forwardedHeaders {
		if values := header[h.name]; len(values) > 0 {
			forwarded[h.key] = values
		}
	}
	return forwarded
}

func isForwardable(values []string) bool {
	return len(values) == 1 && len(values[0]) <= maxHeaderValue && ascii.Printable(values[0])
}
