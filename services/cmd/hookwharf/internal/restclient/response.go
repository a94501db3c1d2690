package restclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// maxResponseBytes is above the largest page of any list.
const maxResponseBytes = 64 << 20

// statusCodes is the inverse of the gateway's mapping, and also classifies a proxy's own responses.
var statusCodes = map[int]codes.Code{
	http.StatusBadRequest:            codes.InvalidArgument,
	http.StatusUnauthorized:          codes.Unauthenticated,
	http.StatusForbidden:             codes.PermissionDenied,
	http.StatusNotFound:              codes.NotFound,
	http.StatusConflict:              codes.FailedPrecondition,
	http.StatusRequestEntityTooLarge: codes.InvalidArgument,
	http.StatusUnprocessableEntity:   codes.InvalidArgument,
	http.StatusTooManyRequests:       codes.ResourceExhausted,
	http.StatusInternalServerError:   codes.Internal,
	http.StatusBadGateway:            codes.Unavailable,
	http.StatusServiceUnavailable:    codes.Unavailable,
	http.StatusGatewayTimeout:        codes.Unavailable,
}

// errorBody is what the two error formats, of /v1 and of /admin, have in common.
type errorBody struct {
	Error struct {
		Code      string              `json:"code"`
		Message   string              `json:"message"`
		Retryable bool                `json:"retryable"`
		Details   map[string][]string `json:"details"`
	} `json:"error"`
}

func (c *Conn) decodeResponse(answer *http.Response, response proto.Message) error {
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxResponseBytes))
	if err != nil {
		return err
	}
	if answer.StatusCode/100 == 2 && restjson.UnmarshalEnvelope(body, response) == nil {
		return nil
	}
	refusal := &apierror.Error{Code: codes.Unknown}
	if code, ok := statusCodes[answer.StatusCode]; ok {
		refusal.Code = code
	}
	if seconds, err := strconv.ParseUint(answer.Header.Get("Retry-After"), 10, 16); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second //nolint:gosec // 16 bits
	}
	var parsed errorBody
	if json.Unmarshal(body, &parsed) != nil || parsed.Error.Code == "" {
		return c.describeForeignResponse(answer, refusal)
	}
	refusal.Reason, refusal.Message = strings.ToLower(parsed.Error.Code), parsed.Error.Message
	if refusal.Code == codes.FailedPrecondition && parsed.Error.Retryable {
		refusal.Code = codes.Aborted
	}
	for _, field := range slices.Sorted(maps.Keys(parsed.Error.Details)) {
		for _, message := range parsed.Error.Details[field] {
			refusal.Violations = append(refusal.Violations, apierror.Violation{Field: field, Message: message})
		}
	}
	return refusal
}

// describeForeignResponse completes refusal for a response that is not the API's, such as a proxy's error page. The
// body is never quoted.
func (c *Conn) describeForeignResponse(answer *http.Response, refusal *apierror.Error) error {
	advice := "check that the URL is that of the gateway, and that the proxy forwards /v1 and /admin"
	refusal.Reason = "unexpected_response"
	switch location, _ := answer.Location(); {
	case answer.StatusCode == http.StatusRequestEntityTooLarge:
		refusal.Reason, advice = apierror.ReasonTooLarge, "raise the proxy's limit on request bodies (client_max_body_size in nginx)"
	case refusal.Code == codes.Unavailable:
		refusal.Reason, advice = apierror.ReasonUnavailable, "the proxy got no response from the gateway"
	case refusal.Code == codes.ResourceExhausted:
		refusal.Reason, advice = apierror.ReasonRateLimited, "the proxy limits the rate of requests"
	case answer.StatusCode/100 == 3 && location != nil:
		advice = fmt.Sprintf("the redirect to %s://%s is not followed; if that is the gateway, use its URL", location.Scheme, location.Host)
	case refusal.Code == codes.NotFound:
		refusal.Code = codes.Unknown // the route is missing, not the object
	}
	refusal.Message = fmt.Sprintf("%s answered %d %s, which is not a response of the API: %s",
		c.baseURL, answer.StatusCode, http.StatusText(answer.StatusCode), advice)
	return refusal
}

// convertTransportError returns the status for a request that got no complete response.
func (c *Conn) convertTransportError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return apierror.New(codes.Unknown, "tls_failure", "%s: %v; for a private authority, give --tls-ca-file", c.baseURL, err)
	}
	// net/http has no type for this error, and its text quotes the peer's bytes.
	if strings.Contains(err.Error(), "malformed HTTP") {
		return apierror.New(codes.InvalidArgument, "unexpected_response",
			"%s does not answer HTTP; if that is the gRPC address, give it as host:port, without a scheme", c.baseURL)
	}
	return status.Errorf(codes.Unavailable, "%s: %v", c.baseURL, err)
}
