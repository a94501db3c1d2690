// Package restclient carries the generated gRPC clients' calls over the REST API, so that the command line needs only
// the gateway's URL and works through any HTTP proxy.
package restclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// Conn implements grpc.ClientConnInterface. Its errors are the statuses that gRPC would return.
type Conn struct {
	baseURL string
	client  *http.Client
	routes  map[string]apidoc.Route
}

// New returns a Conn to the gateway at baseURL, which may have a path prefix. tlsConfig may be nil. The connection
// honours HTTPS_PROXY and NO_PROXY.
func New(baseURL string, tlsConfig *tls.Config) (*Conn, error) {
	parsed, err := url.Parse(baseURL)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return nil, errors.New("the service's URL must look like https://hooks.example.com")
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, errors.New("the service's URL may not have a user, a query or a fragment")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = tlsConfig
	c := &Conn{baseURL: strings.TrimRight(parsed.String(), "/"), routes: map[string]apidoc.Route{}, client: &http.Client{
		Transport: transport,
		// A redirect would turn a POST into a GET, or send the key elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, route := range apidoc.Routes() {
		c.routes[route.Call.Method()] = route
	}
	return c, nil
}

// Invoke implements grpc.ClientConnInterface.
func (c *Conn) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	route, ok := c.routes[method]
	if !ok {
		return newUnsupportedError(method)
	}
	target, body, err := encodeRequest(route, request.(proto.Message))
	if err != nil {
		return err
	}
	return c.send(ctx, route.Verb, target, "application/json", bytes.NewReader(body), response.(proto.Message))
}

func newUnsupportedError(method string) error {
	return apierror.New(codes.Unimplemented, "not_implemented", "%s has no REST route; use the gRPC address", method)
}

// encodeRequest distributes the fields of request over the route's path, and its query or body.
func encodeRequest(route apidoc.Route, request proto.Message) (target string, body []byte, err error) {
	remaining, query := proto.Clone(request).ProtoReflect(), url.Values{}
	target = route.Path
	for _, field := range restjson.Fields(remaining.Descriptor()) {
		name := string(field.Name())
		switch placeholder := "{" + name + "}"; {
		case strings.Contains(target, placeholder):
			value := remaining.Get(field).String()
			// Proxies remove such a segment, and the request would reach another route.
			if value == "" || value == "." || value == ".." {
				return "", nil, apierror.Invalid(name, "may not be %q in a URL", value)
			}
			target = strings.Replace(target, placeholder, url.PathEscape(value), 1)
			remaining.Clear(field)
		case !route.HasBody && remaining.Has(field):
			if query[name], err = formatParameter(remaining, field); err != nil {
				return "", nil, apierror.Invalid(name, "cannot be sent: %v", err)
			}
		}
	}
	if len(query) > 0 {
		target += "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	if route.HasBody {
		if body, err = restjson.MarshalRequest(remaining.Interface()); err != nil {
			return "", nil, apierror.Invalid("request", "cannot be sent: %v", err)
		}
	}
	return target, body, nil
}

// formatParameter returns the texts from which restjson.SetText restores a field.
func formatParameter(message protoreflect.Message, field protoreflect.FieldDescriptor) (texts []string, err error) {
	encoded, err := restjson.MarshalField(message, field)
	if err != nil {
		return nil, err
	}
	switch encoded[0] {
	case '[':
		err = json.Unmarshal(encoded, &texts)
	case '"':
		texts = make([]string, 1)
		err = json.Unmarshal(encoded, &texts[0])
	default:
		texts = []string{string(encoded)}
	}
	return texts, err
}

// send makes one HTTP request with the call's metadata as its headers, and decodes the answer into response.
func (c *Conn) send(ctx context.Context, verb, target, contentType string, body io.Reader, response proto.Message) error {
	request, err := http.NewRequestWithContext(ctx, verb, c.baseURL+target, body)
	if err != nil {
		return fmt.Errorf("build the request: %w", err)
	}
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	for name, values := range outgoing {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "hookwharf-cli")
	if request.Body != http.NoBody {
		request.Header.Set("Content-Type", contentType)
	}
	answer, err := c.client.Do(request)
	if err == nil {
		defer answer.Body.Close()
		err = c.decodeResponse(answer, response)
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	return c.convertTransportError(ctx, err)
}
