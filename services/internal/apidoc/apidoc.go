// Package apidoc reads what generated code leaves out of the wire contract: its comments and its HTTP rules. They are
// parsed from the embedded sources on first use, so no description of the API can fall behind it. The sources are fixed
// at build time, so a fault in them is a panic.
package apidoc

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	_ "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1" // registers the descriptors
	contract "github.com/hookwharf/hookwharf/proto"
)

// ImportPath is the REST path of the stream ImportWebhooks. Its body is a file, so it has no rule in http.yaml.
const ImportPath = "/admin/webhooks/import"

// Route is one HTTP rule.
type Route struct {
	Verb, Path string
	// HasBody is true when the fields outside the path travel in the body, and false when they travel in the query.
	HasBody bool
	Call    Call
}

// Call is a unary gRPC method.
type Call struct{ protoreflect.MethodDescriptor }

// Lookup finds a call by its gRPC name, such as /hookwharf.v1.EmitService/Emit.
func Lookup(method string) Call {
	name := protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", "."))
	return Call{must(protoregistry.GlobalFiles.FindDescriptorByName(name)).(protoreflect.MethodDescriptor)}
}

// Method is the inverse of Lookup.
func (c Call) Method() string { return "/" + string(c.Parent().FullName()) + "/" + string(c.Name()) }

// NewRequest returns an empty request.
func (c Call) NewRequest() proto.Message { return newMessage(c.Input()) }

// NewResponse returns an empty response.
func (c Call) NewResponse() proto.Message { return newMessage(c.Output()) }

func newMessage(message protoreflect.MessageDescriptor) proto.Message {
	return must(protoregistry.GlobalTypes.FindMessageByName(message.FullName())).New().Interface()
}

// Routes returns the REST routes in the order of http.yaml.
func Routes() []Route {
	var config struct {
		HTTP struct{ Rules []map[string]string }
	}
	if err := yaml.Unmarshal(must(contract.Files.ReadFile("hookwharf/v1/http.yaml")), &config); err != nil {
		panic(err)
	}
	var routes []Route
	for _, rule := range config.HTTP.Rules {
		for key, path := range rule {
			if key != "selector" && key != "body" {
				routes = append(routes, Route{strings.ToUpper(key), path, rule["body"] != "", Lookup(rule["selector"])})
			}
		}
	}
	return routes
}

// Comment returns, on one line, the comment before a service, call, message or field.
func Comment(of protoreflect.Descriptor) string {
	return cmp.Or(comments()[of.FullName()], listFields[of.Name()])
}

// listFields speaks for the two fields that every list has, and none comments.
var listFields = map[protoreflect.Name]string{
	"limit":  "Rows in a page: 1 to 100, default 50.",
	"cursor": "The `next_cursor` or `prev_cursor` of another page.",
}

var comments = sync.OnceValue(func() map[protoreflect.FullName]string {
	compiler := protocompile.Compiler{
		SourceInfoMode: protocompile.SourceInfoStandard,
		Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
			Accessor: func(path string) (io.ReadCloser, error) { return contract.Files.Open(path) },
		}),
	}
	found := map[protoreflect.FullName]string{}
	note := func(d protoreflect.Descriptor) {
		comment := d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments
		found[d.FullName()] = strings.Join(strings.Fields(comment), " ")
	}
	for _, file := range must(compiler.Compile(context.Background(), must(fs.Glob(contract.Files, "*/*/*.proto"))...)) {
		each(file.Services(), func(service protoreflect.ServiceDescriptor) {
			note(service)
			each(service.Methods(), func(call protoreflect.MethodDescriptor) { note(call) })
		})
		each(file.Messages(), func(message protoreflect.MessageDescriptor) {
			note(message)
			each(message.Fields(), func(field protoreflect.FieldDescriptor) { note(field) })
		})
	}
	return found
})

func each[D any](list interface {
	Len() int
	Get(i int) D
}, visit func(D),
) {
	for i := range list.Len() {
		visit(list.Get(i))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
