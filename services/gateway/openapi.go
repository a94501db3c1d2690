package gateway

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

type object = restjson.Schema

// serveOpenAPI serves the description of the REST routes, which it makes on the first request.
func serveOpenAPI(version string) http.HandlerFunc {
	document := sync.OnceValues(func() ([]byte, error) {
		return json.Marshal(describeAPI(version), json.Deterministic(true), jsontext.WithIndent("  "))
	})
	return func(w http.ResponseWriter, _ *http.Request) {
		body, err := document()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(body)
	}
}

func describeAPI(version string) object {
	describer := restjson.Describer{Components: errorSchemas()}
	paths, tagged := map[string]object{}, map[string]bool{}
	var tags []object
	for _, route := range apidoc.Routes() {
		service := route.Call.Parent()
		tag := strings.TrimSuffix(string(service.Name()), "Service")
		if !tagged[tag] {
			tagged[tag], tags = true, append(tags, object{"name": tag, "description": apidoc.Comment(service)})
		}
		if paths[route.Path] == nil {
			paths[route.Path] = object{}
		}
		paths[route.Path][strings.ToLower(route.Verb)] = describeOperation(describer, route, tag)
	}
	paths[apidoc.ImportPath] = object{"post": describeImport(describer)}
	return object{
		"openapi": "3.0.3",
		"info": object{
			"title": "Hookwharf", "version": cmp.Or(version, "unversioned"),
			"description": "An unknown field or query parameter is refused by name. " +
				"In a PATCH an absent field stays, null clears and a list replaces.",
		},
		"tags":     tags,
		"paths":    paths,
		"security": []object{{"key": []string{}}},
		"components": object{
			"schemas":         describer.Components,
			"securitySchemes": object{"key": object{"type": "http", "scheme": "bearer"}},
		},
	}
}

func describeOperation(describer restjson.Describer, route apidoc.Route, tag string) object {
	parameters := describeHeaders(route)
	var inPath []string
	for _, field := range restjson.Fields(route.Call.Input()) {
		name := string(field.Name())
		parameter := object{"name": name, "in": "query", "schema": describer.Parameter(field), "description": apidoc.Comment(field)}
		switch {
		case strings.Contains(route.Path, "{"+name+"}"):
			parameter["in"], parameter["required"] = "path", true
			parameters, inPath = append(parameters, parameter), append(inPath, name)
		case !route.HasBody && restjson.TakesText(field), name == alsoInQuery[route.Call.Method()]:
			parameters = append(parameters, parameter)
		}
	}

	status, failure := cmp.Or(successStatus[route.Call.Method()], http.StatusOK), "Error"
	if isAdminPath(route.Path) {
		failure = "AdminError"
	}
	refusal := func(description string) object {
		return object{"description": description, "content": jsonContent(object{"$ref": "#/components/schemas/" + failure})}
	}
	description := apidoc.Comment(route.Call)
	summary, _, _ := strings.Cut(description, ". ")
	operation := object{
		"operationId": string(route.Call.Name()), "tags": []string{tag}, "parameters": parameters,
		"summary": strings.TrimSuffix(summary, "."), "description": description,
		"responses": object{
			strconv.Itoa(status): object{
				"description": http.StatusText(status), "content": jsonContent(describer.Envelope(route.Call.Output(), true)),
			},
			"4XX": refusal("Refused. A 429 has Retry-After."),
			"5XX": refusal("Failed. A 503 has Retry-After, and the request may or may not have taken effect."),
		},
	}
	if route.HasBody {
		body := describer.Request(route.Call.Input())
		for _, name := range inPath {
			body["properties"].(object)[name].(object)["description"] = "Not needed. If given, it must be the one in the path."
		}
		operation["requestBody"] = object{"content": jsonContent(body)}
	}
	return operation
}

func describeHeaders(route apidoc.Route) []object {
	var headers []object
	add := func(name, description string) {
		headers = append(headers, object{"name": name, "in": "header", "schema": object{"type": "string"}, "description": description})
	}
	isAdmin, isEmit := isAdminPath(route.Path), route.Call.Parent().Name() == "EmitService"
	if !isAdmin && !isEmit && route.Call.Input().Fields().ByName("team_id") == nil {
		add("Hookwharf-Team", "The team for which an admin or host key acts.")
	}
	switch {
	case isEmit:
		add("Idempotency-Key", "Stands in for `idempotency_key` in each event that has none.")
	case route.Verb != http.MethodGet && !issuesToken(route):
		add("Idempotency-Key", "8 to 255 characters. For 24 hours, a retry under it returns the first answer.")
	}
	return headers
}

// issuesToken reports whether a route creates an API key or a sign-in link. Those refuse an Idempotency-Key.
func issuesToken(route apidoc.Route) bool {
	return route.Verb == http.MethodPost && (strings.HasSuffix(route.Path, "/keys") || strings.HasSuffix(route.Path, "/portal-links"))
}

func jsonContent(schema object) object { return object{contentType: object{"schema": schema}} }

// errorSchemas describes teamError and adminError.
func errorSchemas() map[string]object {
	text := object{"type": "string"}
	details := object{
		"type": "object", "description": "What is wrong with each invalid field.",
		"additionalProperties": object{"type": "array", "items": text},
	}
	return map[string]object{
		"Error": restjson.Closed(object{
			"request_id": text,
			"error": restjson.Closed(object{
				"code": object{"type": "string", "pattern": "^[a-z0-9_]+$"}, "message": text,
				"retryable": object{"type": "boolean"}, "details": details,
			}, "details"),
		}),
		"AdminError": restjson.Closed(object{
			"error": restjson.Closed(object{
				"code": object{"type": "string", "pattern": "^[A-Z0-9_]+$"}, "message": text,
				"request_id": text, "details": details,
			}),
		}),
	}
}
