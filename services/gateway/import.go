package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

const (
	importChunkBytes = 32 << 10
	// importChunkTimeout replaces the server's timeouts, which would bound the size of the file.
	importChunkTimeout = time.Minute
)

// serveImport serves apidoc.ImportPath. It streams the body, a file of any size, to ImportWebhooks.
func (a *api) serveImport(w http.ResponseWriter, r *http.Request) {
	x := newExchange(w, r)
	defer x.reservation.release()
	x.method = hookwharfv1.ChorusService_ImportWebhooks_FullMethodName
	controller := http.NewResponseController(w)
	report, err := a.streamImport(x, controller)
	_ = controller.SetWriteDeadline(time.Now().Add(2 * importChunkTimeout)) // fails only for a writer that has no deadlines
	var body []byte
	if err == nil {
		body, err = restjson.Envelope(report, x.id)
	}
	if err != nil {
		a.serveError(x, nil, nil, w, r, err)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(append(body, '\n'))
}

func (a *api) streamImport(x *exchange, controller *http.ResponseController) (*hookwharfv1.WebhookImport, error) {
	r, options := x.request, &hookwharfv1.ImportWebhooksRequest{}
	if err := checkHeaders(r.Header); err != nil {
		return nil, err
	}
	// Only a known key may hold a stream open, and within its share of requests.
	var err error
	if x.reservation.tenant, err = a.tenants.identify(x, a.registration, r.Header.Get("Authorization")); err != nil {
		return nil, err
	}
	if err := x.reservation.acquireRequestSlot(x, a.limits); err != nil {
		return nil, err
	}
	// bind would take a "chunk" parameter for the start of the file.
	if x.query = r.URL.RawQuery; r.URL.Query().Has("chunk") {
		return nil, apierror.Invalid("chunk", "is not a known parameter")
	}
	if err := x.bind(options); err != nil {
		return nil, err
	}
	// Cancelling rolls the import back, so that a truncated upload is not taken for the whole file.
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(x,
		headers.Authorization, r.Header.Get("Authorization"), headers.RequestID, x.id))
	defer cancel()
	stream, err := hookwharfv1.NewChorusServiceClient(a.registration).ImportWebhooks(ctx)
	if err != nil {
		return nil, err
	}
	x.forwarded = true
	for {
		_ = controller.SetReadDeadline(time.Now().Add(importChunkTimeout)) // as above
		chunk, err := io.ReadAll(io.LimitReader(r.Body, importChunkBytes))
		if err != nil {
			return nil, apierror.New(codes.InvalidArgument, restjson.ReasonMalformed, "the body was truncated; nothing was imported")
		}
		// io.EOF means that the service has already answered.
		err = stream.Send(&hookwharfv1.ImportWebhooksRequest{Chunk: chunk, DryRun: options.GetDryRun()})
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if err != nil || len(chunk) < importChunkBytes {
			return stream.CloseAndRecv()
		}
	}
}

// describeImport returns the OpenAPI operation of apidoc.ImportPath.
func describeImport(describer restjson.Describer) object {
	call := apidoc.Lookup(hookwharfv1.ChorusService_ImportWebhooks_FullMethodName)
	operation := describeOperation(describer, apidoc.Route{Verb: http.MethodPost, Path: apidoc.ImportPath, Call: call}, "Chorus")
	dryRun := call.Input().Fields().ByName("dry_run")
	operation["parameters"] = []object{{"name": "dry_run", "in": "query", "schema": describer.Parameter(dryRun), "description": apidoc.Comment(dryRun)}}
	operation["requestBody"] = object{"required": true, "content": object{"application/jsonl": object{"schema": object{"type": "string"}}}}
	return operation
}
