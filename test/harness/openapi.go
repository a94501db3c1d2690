package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
)

func init() { inspectors = append(inspectors, checkAgainstOpenAPI) }

// description is the binary's own /openapi.json, fetched from the first gateway that answers.
var description struct {
	sync.Mutex
	document *openapi3.T
}

func openAPI(t TB, origin string) (*openapi3.T, error) {
	description.Lock()
	defer description.Unlock()
	if description.document != nil {
		return description.document, nil
	}
	answer, err := restClient.Get(origin + "/openapi.json")
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err != nil {
		return nil, err
	}
	document, err := openapi3.NewLoader().LoadFromData(text)
	require.NoError(t, err)
	require.NoError(t, document.Validate(context.Background()))
	description.document = document
	return document, nil
}

// checkAgainstOpenAPI requires that the document describes each response of the API, and each body that it accepted.
func checkAgainstOpenAPI(t TB, request *http.Request, response *Response) {
	t.Helper()
	segments := strings.Split(request.URL.EscapedPath(), "/")
	if len(segments) < 2 || !slices.Contains([]string{"v1", "admin", "briefing"}, segments[1]) || request.Method == http.MethodHead {
		return
	}
	document, err := openAPI(t, request.URL.Scheme+"://"+request.URL.Host)
	if err != nil {
		return // the test killed the gateway since it answered
	}
	conforms := func(body []byte, schema *openapi3.SchemaRef) {
		t.Helper()
		var value any
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		require.NoError(t, schema.Value.VisitJSON(value), "%s is not as /openapi.json describes it: %.2000s", response.call, body)
	}
	const jsonType = "application/json"
	require.Equal(t, jsonType, response.Header.Get("Content-Type"), response.call)

	operation := operationOf(document, request.Method, segments)
	if operation == nil {
		name := "AdminError"
		if segments[1] == "v1" {
			name = "Error"
		}
		conforms(response.Body, document.Components.Schemas[name])
		return
	}
	described := operation.Responses.Status(response.Status)
	require.NotNil(t, described, "/openapi.json has no status %d for %s", response.Status, response.call)
	conforms(response.Body, described.Value.Content[jsonType].Schema)

	if response.Status/100 == 2 && operation.RequestBody != nil && request.ContentLength > 0 {
		reader, err := request.GetBody()
		require.NoError(t, err)
		sent, err := io.ReadAll(reader)
		require.NoError(t, err)
		if sent = bytes.TrimSpace(bytes.TrimPrefix(sent, []byte("\uFEFF"))); len(sent) > 0 {
			conforms(sent, operation.RequestBody.Value.Content[jsonType].Schema)
		}
	}
}

func operationOf(document *openapi3.T, method string, segments []string) *openapi3.Operation {
	for _, path := range document.Paths.InMatchingOrder() {
		operation := document.Paths.Value(path).Operations()[method]
		if operation != nil && slices.EqualFunc(strings.Split(path, "/"), segments, func(want, got string) bool {
			return want == got || strings.HasPrefix(want, "{")
		}) {
			return operation
		}
	}
	return nil
}
