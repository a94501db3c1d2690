package gateway

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/fair"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

const reasonWrongMethod = "method_not_allowed"

// teamError is the body of an error under /v1.
type teamError struct {
	Error struct {
		Code      string              `json:"code"`
		Message   string              `json:"message"`
		Retryable bool                `json:"retryable"`
		Details   map[string][]string `json:"details,omitempty"`
	} `json:"error"`
	RequestID string `json:"request_id"`
}

// adminError is the body of an error under /admin and /briefing.
type adminError struct {
	Error struct {
		Code      string              `json:"code"`
		Message   string              `json:"message"`
		RequestID string              `json:"request_id"`
		Details   map[string][]string `json:"details"`
	} `json:"error"`
}

func (a *api) serveError(ctx context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	x := exchangeOf(ctx)
	if x.refusal != nil {
		err = x.refusal
	}
	if x.routed && !x.forwarded && !isAboutCredentialOrLoad(err) {
		err = cmp.Or(a.checkKey(x), err)
	}
	x.reservation.release()
	x.body.discard()
	public, private := apierror.Translate(err)
	refusal := client.ErrorOf(public)
	if private || refusal.FromTransport && refusal.Code != codes.Canceled && refusal.Code != codes.InvalidArgument {
		a.logger.WarnContext(ctx, "a call to a service failed", "method", x.method, "request_id", x.id, "error", err)
		refusal.Message = publicMessage(refusal)
	}

	isAdmin := isAdminPath(r.URL.Path)
	var body any
	if isAdmin {
		var shape adminError
		shape.Error.Code, shape.Error.Message = strings.ToUpper(refusal.Reason), refusal.Message
		shape.Error.RequestID, shape.Error.Details = x.id, refusal.Fields
		body = shape
	} else {
		shape := teamError{RequestID: x.id}
		shape.Error.Code, shape.Error.Message = strings.ToLower(refusal.Reason), refusal.Message
		shape.Error.Retryable, shape.Error.Details = refusal.Retryable(), refusal.Fields
		body = shape
	}

	status := httpStatus(refusal, isAdmin)
	w.Header().Set("Content-Type", contentType)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if refusal.RetryAfter > 0 || status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(refusal.RetryAfter.Seconds())))))
	}
	w.WriteHeader(status)
	_ = json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), body, json.Deterministic(true))
}

// isAboutCredentialOrLoad reports whether checking the key again could not change err, or would add to an overload.
func isAboutCredentialOrLoad(err error) bool {
	code := status.Code(err)
	return code == codes.Unauthenticated || code == codes.Unavailable || errors.Is(err, fair.ErrBusy)
}

// publicMessage stands in for one from gRPC, which names internal addresses.
func publicMessage(refusal *client.Error) string {
	switch refusal.Reason {
	case apierror.ReasonUnavailable:
		return "the service did not answer; the request may or may not have taken effect, so retry it with the same idempotency key"
	case apierror.ReasonTooLarge:
		return "the request is too large"
	default:
		return "internal error; the gateway's log has the cause"
	}
}

func httpStatus(refusal *client.Error, isAdmin bool) int {
	switch refusal.Reason {
	case restjson.ReasonMalformed, apierror.ReasonKeyInvalid:
		return http.StatusBadRequest
	case reasonWrongMethod:
		return http.StatusMethodNotAllowed
	case apierror.ReasonTooLarge:
		return http.StatusRequestEntityTooLarge
	}
	switch refusal.Code {
	case codes.InvalidArgument, codes.OutOfRange:
		if isAdmin {
			return http.StatusBadRequest
		}
		return http.StatusUnprocessableEntity
	case codes.FailedPrecondition:
		return http.StatusConflict
	case codes.DeadlineExceeded:
		return http.StatusServiceUnavailable
	default:
		return runtime.HTTPStatusFromCode(refusal.Code)
	}
}
