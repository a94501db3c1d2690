package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/redact"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// CodeOAuth2Failure is the error code of an attempt for which no access token could be obtained.
const CodeOAuth2Failure = "oauth2_failure"

const (
	maxTokenResponseBytes = 64 << 10
	maxTokenBytes         = 16 << 10
)

var (
	// oauth2ErrorPattern admits the error codes of RFC 6749 and its extensions, but no free text.
	oauth2ErrorPattern = regexp.MustCompile(`^[a-z_]{1,40}$`)
	// fractionalLifetimePattern matches an expires_in with a fraction, which x/oauth2 rejects.
	fractionalLifetimePattern = regexp.MustCompile(`("expires_in"\s*:\s*"?\d+)\.\d+`)
	// authStyleErrors may mean that the token server expects the client's credentials in the other location.
	authStyleErrors = []string{"", "invalid_client", "invalid_request", "unauthorized_client", "access_denied"}
)

// postWithToken is post with an access token. After a 401 it replaces the token and sends once more.
func (c *Client) postWithToken(ctx context.Context, destination *api.Destination, request *outgoingRequest) (received response, err error) {
	source := c.tokens.getSource(destination)
	fetch := func(style oauth2.AuthStyle) (*oauth2.Token, error) {
		return c.fetchToken(ctx, destination, style, request.deadline)
	}
	var rejected *accessToken
	for {
		token, err := source.getToken(request.deadline, rejected, fetch)
		if err != nil {
			return response{}, err
		}
		request.headers = replaceHeader(request.headers, "Authorization", token.authorization)
		request.tokenSecrets = slices.Concat(request.tokenSecrets, token.secrets)
		received, err = c.post(ctx, destination, request)
		if err != nil || received.status != http.StatusUnauthorized || rejected != nil {
			return received, err
		}
		rejected = token
	}
}

// replaceHeader returns a copy of headers in which name has only value.
func replaceHeader(headers []string, name, value string) []string {
	replaced := make([]string, 0, len(headers)+2)
	for pair := range slices.Chunk(headers, 2) {
		if !isHeaderName(pair[0], name) {
			replaced = append(replaced, pair...)
		}
	}
	return append(replaced, name, value)
}

// fetchToken makes one token request. A refusal's *transport.Error wraps errWrongAuthStyle if the other style may work.
func (c *Client) fetchToken(ctx context.Context, destination *api.Destination, style oauth2.AuthStyle, deadline time.Time) (*oauth2.Token, error) {
	grant := destination.GetOauth2()
	config := clientcredentials.Config{ //nolint:gosec // TokenURL is a placeholder
		ClientID: grant.GetClientId(), ClientSecret: grant.GetClientSecret(), Scopes: grant.GetScopes(), AuthStyle: style,
		TokenURL: "https://token.invalid", // tokenTransport sends to the registered URL, without re-encoding it
	}
	if grant.GetAudience() != "" {
		config.EndpointParams = url.Values{"audience": {grant.GetAudience()}}
	}
	exchange := &tokenTransport{client: c, destination: destination, deadline: deadline}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: exchange}))
	if exchange.err != nil {
		failure := *transport.ClassifyError(exchange.err)
		failure.Detail = "the token request failed: " + strings.Replace(failure.Detail, "the receiver", "the token server", 1)
		if failure.LocalFault == "" && failure.Code != transport.CodeDestinationDenied {
			failure.Code = CodeOAuth2Failure
		}
		return nil, &failure
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, describeRefusal(refusal, grant.GetClientSecret())
	}
	if err != nil || len(token.AccessToken) > maxTokenBytes || !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		return nil, &transport.Error{Code: CodeOAuth2Failure, Detail: "the token server's response has no valid access_token of at most 16 KiB"}
	}
	return token, nil
}

// describeRefusal omits error_description, which is free text and may repeat a credential.
func describeRefusal(refusal *oauth2.RetrieveError, clientSecret string) error {
	status := refusal.Response.StatusCode
	failure := &transport.Error{Code: CodeOAuth2Failure, Detail: fmt.Sprintf("the token server returned status %d", status)}
	if oauth2ErrorPattern.MatchString(refusal.ErrorCode) {
		failure.Detail += " with the error " + redact.MaskSecrets(refusal.ErrorCode, []string{clientSecret})
	}
	isAuthStatus := status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden
	if isAuthStatus && slices.Contains(authStyleErrors, refusal.ErrorCode) {
		return fmt.Errorf("%w: %w", errWrongAuthStyle, failure)
	}
	return failure
}

// tokenTransport sends the request of x/oauth2 through the Client, and so through the guard.
type tokenTransport struct {
	client      *Client
	destination *api.Destination
	deadline    time.Time
	// err is kept because x/oauth2 does not wrap every error.
	err error
}

func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	body, _ := io.ReadAll(request.Body) // in memory
	headers := []string{"Accept", "application/json", "User-Agent", "Hookwharf"}
	for name := range request.Header {
		headers = append(headers, name, request.Header.Get(name))
	}
	var outgoing outgoingRequest
	if outgoing, t.err = newOutgoingRequest(t.destination.GetOauth2().GetTokenUrl(), headers, body, t.deadline); t.err != nil {
		return nil, t.err
	}
	outgoing.maxResponseBytes = maxTokenResponseBytes
	var received response
	if received, t.err = t.client.post(request.Context(), t.destination, &outgoing); t.err != nil {
		return nil, t.err
	}
	// Without Location, http.Client follows no redirect. The body selects the format, as servers often mislabel it.
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	responseBody := bytes.TrimSpace(bytes.TrimPrefix(received.body, []byte("\ufeff")))
	if bytes.HasPrefix(responseBody, []byte("{")) {
		header.Set("Content-Type", "application/json")
		responseBody = fractionalLifetimePattern.ReplaceAll(responseBody, []byte("$1"))
	}
	return &http.Response{StatusCode: received.status, Header: header, Body: io.NopCloser(bytes.NewReader(responseBody))}, nil
}
