package gateway

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/services/gateway/mcp"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

const (
	// maxMCPBody holds any tool's arguments, a test event's data included.
	maxMCPBody = 2 << 20
	// maxMCPEnvelopeBytes bounds a message apart from params.arguments. The SDK decodes that part into maps, which take
	// up to 50 times its size.
	maxMCPEnvelopeBytes = 16 << 10
	// maxMCPArguments is several times what any tool takes. Each argument becomes an entry of a map.
	maxMCPArguments = 100
)

// serveMCP serves MCP without sessions, so that any replica can take any request.
func (a *api) serveMCP(config Config) http.HandlerFunc {
	server := sync.OnceValue(func() *sdk.Server { return mcp.NewServer(config.Registration, config.Version) })
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server() }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxMCPBody,
		// It would refuse a reverse proxy on the same host, and a rebound page has no key to send.
		DisableLocalhostProtection: true,
	})
	return func(w http.ResponseWriter, r *http.Request) {
		x := newExchange(w, r)
		defer x.reservation.release()
		err := checkOrigin(r, config.PublicURL)
		if err == nil {
			// The handshake and the list of tools call no service, so nothing else would notice a revoked key.
			err = cmp.Or(a.checkKey(x), checkHeaders(r.Header))
		}
		if err == nil {
			err = a.admitCall(x)
		}
		if err == nil {
			err = checkMCPMessage(x.body.data)
		}
		if err != nil {
			a.serveError(x, nil, nil, w, r, err)
			return
		}
		serveAdmitted(x, handler)
	}
}

// checkMCPMessage refuses a body that would cost far more than its share. The SDK would run all calls of a JSON-RPC
// batch under one request slot, and buffer all their responses.
func checkMCPMessage(body []byte) error {
	if jsontext.Value(body).Kind() == '[' {
		return apierror.New(codes.InvalidArgument, restjson.ReasonMalformed, "JSON-RPC batches are not supported; send one message in each request")
	}
	if len(body) <= maxMCPEnvelopeBytes {
		return nil
	}
	var message struct {
		Params struct {
			Arguments jsontext.Value `json:"arguments"`
		} `json:"params"`
	}
	if json.Unmarshal(body, &message, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		return apierror.New(codes.InvalidArgument, restjson.ReasonMalformed, "the body must be one JSON-RPC message")
	}
	if len(body)-len(message.Params.Arguments) > maxMCPEnvelopeBytes {
		return apierror.TooLarge("body", "may be at most %d bytes apart from params.arguments", maxMCPEnvelopeBytes)
	}
	if countMembers(message.Params.Arguments) > maxMCPArguments {
		return apierror.TooLarge("params.arguments", "may have at most %d members", maxMCPArguments)
	}
	return nil
}

// countMembers returns the number of members of a JSON object, or 0 for another kind of value.
func countMembers(object jsontext.Value) int {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return 0
	}
	nameAndValueCount := 0
	for decoder.PeekKind() != '}' && decoder.SkipValue() == nil {
		nameAndValueCount++
	}
	return nameAndValueCount / 2
}

// checkOrigin refuses a request from a web page of another origin, with any method, as MCP requires.
func checkOrigin(r *http.Request, publicURL string) error {
	values := r.Header["Origin"]
	if len(values) == 0 {
		return nil
	}
	own, ownErr := url.Parse(origin(publicURL, r))
	given, err := url.Parse(values[0])
	if len(values) > 1 || ownErr != nil || err != nil || given.Scheme != own.Scheme || !strings.EqualFold(given.Host, own.Host) {
		return apierror.Forbidden("origin_not_allowed", "the Origin header must be absent, or the gateway's own origin")
	}
	return nil
}
