package gateway

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// exchange is the state of one REST request. The generated handlers hand our hooks either the request's context or its
// body, so it stands in for both.
type exchange struct {
	context.Context
	writer  http.ResponseWriter
	request *http.Request
	id      string

	body        bodyReader
	reservation reservation
	query       string
	pathParams  map[string]string
	method      string // the gRPC method, once it is called
	decoded     bool
	// refusal is the error of Decode, of which the generated handler keeps only the text.
	refusal error

	routed, forwarded bool // it has a route; a service was called
	probing           bool // see allowedMethods
}

type exchangeKey struct{}

func newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{Context: r.Context(), writer: w, request: r, id: requestID(r.Header), body: bodyReader{writer: w, request: r}}
	id, header := []string{x.id}, w.Header()
	r.Header[requestIDHeader], header[requestIDHeader] = id, id
	header["Cache-Control"], header["X-Content-Type-Options"] = noStore, noSniff
	return x
}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (x *exchange) Value(key any) any {
	if key == (exchangeKey{}) {
		return x
	}
	return x.Context.Value(key)
}

// Done hides the request's cancellation from the generated handlers, which would otherwise register for it on every
// request. Whatever blocks uses x.request.Context().
func (*exchange) Done() <-chan struct{} { return nil }

// Err is consistent with Done.
func (*exchange) Err() error { return nil }

func (*exchange) Read([]byte) (int, error) { return 0, io.EOF }
func (*exchange) Close() error             { return nil }

// Decode reads the body into a request.
func (x *exchange) Decode(into any) error {
	request := into.(proto.Message)
	x.decoded = true
	if x.refusal = restjson.Unmarshal(x.body.data, request); x.refusal == nil && len(x.pathParams) > 0 {
		x.refusal = x.reconcile(request)
	}
	return x.refusal
}

// reconcile lets a body repeat what the path says, as one that was read back does, but not contradict it.
func (x *exchange) reconcile(request proto.Message) error {
	message := request.ProtoReflect()
	for name, value := range x.pathParams {
		field := message.Descriptor().Fields().ByName(protoreflect.Name(name))
		if field != nil && message.Has(field) && message.Get(field).String() != value {
			return apierror.Invalid(name, "differs from the one in the path")
		}
	}
	if update, ok := request.(interface{ GetUpdateMask() *fieldmaskpb.FieldMask }); ok {
		mask := update.GetUpdateMask()
		mask.Paths = slices.DeleteFunc(mask.Paths, func(path string) bool { return x.pathParams[path] != "" })
	}
	return nil
}

// bind completes a request from the query, and refuses whatever was sent that the route has no place for.
func (x *exchange) bind(request proto.Message) error {
	if !x.decoded {
		if err := restjson.Unmarshal(x.body.data, &emptypb.Empty{}); err != nil {
			return err
		}
	}
	if x.query == "" {
		return nil
	}
	query, err := url.ParseQuery(x.query)
	if err != nil {
		return apierror.New(codes.InvalidArgument, apierror.ReasonValidation, "the query string is malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		target := request
		if x.decoded && name != alsoInQuery[x.method] || x.pathParams[name] != "" {
			target = &emptypb.Empty{}
		}
		// An empty value, as a form sends for a box left blank, sets nothing.
		values := slices.DeleteFunc(query[name], func(value string) bool { return value == "" })
		for i, value := range values {
			values[i] = restorePlusSign(target, name, value)
		}
		if err := restjson.SetText(target, name, values...); err != nil {
			return err
		}
		// To a service, zero is a limit that was left out.
		if list, ok := request.(interface{ GetLimit() int32 }); ok && name == "limit" && len(values) > 0 && list.GetLimit() == 0 {
			return apierror.Invalid(name, "must be at least 1")
		}
	}
	return nil
}

// decodedOffset matches a time whose offset was sent with an unescaped "+", which a query decodes as a space.
var decodedOffset = regexp.MustCompile(`^(.+:\d\d(?:\.\d+)?) +(\d\d(?::?\d\d)?)$`)

// restorePlusSign returns value as it was typed, if it is a time for the named field of request.
func restorePlusSign(request proto.Message, name, value string) string {
	field := request.ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(name))
	if field == nil || field.Message() == nil || field.Message().FullName() != "google.protobuf.Timestamp" {
		return value
	}
	return decodedOffset.ReplaceAllString(value, "$1+$2")
}

func checkPath(params map[string]string) error {
	for name, value := range params {
		switch {
		case value == "":
			return apierror.NotFound("route")
		case !utf8.ValidString(value):
			return apierror.Invalid(name, "must be Unicode text")
		}
	}
	return nil
}

// upstream is the connection to a service as the generated handlers see it.
type upstream struct{ grpc.ClientConnInterface }

// Invoke drops the options, which only collect response metadata that REST does not show.
func (u upstream) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	x := exchangeOf(ctx)
	x.method = method
	if err := x.bind(request.(proto.Message)); err != nil {
		return err
	}
	x.forwarded = true
	// An emit is not cancelled when its client disconnects. Its body must count against the budget until the service
	// has let go of it.
	if ctx = x.request.Context(); isEmit(x.request) {
		ctx = context.WithoutCancel(ctx)
	}
	return u.ClientConnInterface.Invoke(headers.WithOutgoing(ctx, toMetadata(x.request.Header)), method, request, response)
}
