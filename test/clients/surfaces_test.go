// Package clients_test uses a running installation through REST, the SDK, the command line and MCP.
package clients_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/test/harness"
)

type object = map[string]any

// operation is a row of Chorus's table of operator surfaces.
type operation struct {
	route, command, tool string
	sdk                  func(t *testing.T, admin client.Admin, arguments []byte) proto.Message
}

// surface performs an operation and returns the answer's data. The argument id is the one in the path.
type surface func(t *testing.T, op operation, arguments object) any

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(text, &value), "%s", text)
	return value
}

func overREST(h *harness.Harness) surface {
	return func(t *testing.T, op operation, arguments object) any {
		t.Helper()
		method, path, _ := strings.Cut(op.route, " ")
		body, query := object{}, url.Values{}
		for name, value := range arguments {
			switch {
			case name == "id":
				path = strings.Replace(path, "{id}", value.(string), 1)
			case method == http.MethodGet:
				query.Set(name, fmt.Sprint(value))
			default:
				body[name] = value
			}
		}
		return h.Admin.For(t).Do(method, path+"?"+query.Encode(), body).OK().Value("data")
	}
}

func newSDK(t *testing.T, h *harness.Harness, key string) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{
		Target: h.Process(harness.Registration).GRPC, EmitTarget: h.Process(harness.Materializer).GRPC, Key: key,
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// typed adapts a method of the SDK to an operation.
func typed[Request, Response proto.Message](
	method func(client.Admin, context.Context, Request, ...grpc.CallOption) (Response, error),
) func(*testing.T, client.Admin, []byte) proto.Message {
	return func(t *testing.T, admin client.Admin, arguments []byte) proto.Message {
		t.Helper()
		var none Request
		request := none.ProtoReflect().New().Interface().(Request)
		require.NoError(t, protojson.Unmarshal(arguments, request))
		response, err := method(admin, t.Context(), request)
		require.NoError(t, err)
		return response
	}
}

// overSDK spells the typed answers with protojson, which shares no code with the other surfaces.
func overSDK(c *client.Client) surface {
	return func(t *testing.T, op operation, arguments object) any {
		t.Helper()
		input, err := json.Marshal(arguments)
		require.NoError(t, err)
		output, err := protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(op.sdk(t, c.Admin, input))
		require.NoError(t, err)
		data := decode[object](t, output)
		if data["page"] != nil {
			for _, value := range data {
				if list, ok := value.([]any); ok {
					return list
				}
			}
		}
		return data
	}
}

func output(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var messages strings.Builder
	command.Stderr = &messages
	out, err := command.Output()
	require.NoError(t, err, "%v: %s", command.Args[1:], &messages)
	return out
}

func overCLI(h *harness.Harness) surface {
	return func(t *testing.T, op operation, arguments object) any {
		t.Helper()
		args := []string{"admin", "webhooks", op.command, "--json"}
		for name, value := range arguments {
			if name == "id" {
				args = append(args, value.(string))
			} else {
				args = append(args, fmt.Sprintf("--%s=%v", strings.ReplaceAll(name, "_", "-"), value))
			}
		}
		return decode[object](t, output(t, h.Command(args...)))["data"]
	}
}

// withKey is an HTTP transport that sends a key.
type withKey string

func (key withKey) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(request)
}

func mcpOverHTTP(h *harness.Harness, key string) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: h.URL + "/mcp", HTTPClient: &http.Client{Transport: withKey(key)}}
}

func connectMCP(t *testing.T, transport mcp.Transport) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// overMCP also holds each call to the schemas that its tool declares.
func overMCP(session *mcp.ClientSession) surface {
	return func(t *testing.T, op operation, arguments object) any {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: op.tool, Arguments: arguments})
		require.NoError(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		require.False(t, result.IsError, text)
		require.Equal(t, decode[any](t, []byte(text)), result.StructuredContent)
		for tool, err := range session.Tools(t.Context(), nil) {
			require.NoError(t, err)
			if tool.Name == op.tool {
				requireConforms(t, tool.InputSchema, arguments)
				requireConforms(t, tool.OutputSchema, result.StructuredContent)
			}
		}
		return result.StructuredContent.(object)["data"]
	}
}

func requireConforms(t *testing.T, schema, value any) {
	t.Helper()
	text, err := json.Marshal(schema)
	require.NoError(t, err)
	resolved, err := decode[*jsonschema.Schema](t, text).Resolve(nil)
	require.NoError(t, err)
	require.NoError(t, resolved.Validate(value))
}
