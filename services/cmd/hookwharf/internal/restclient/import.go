package restclient

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
)

// NewStream implements grpc.ClientConnInterface for ImportWebhooks, the one stream that has a REST route.
func (c *Conn) NewStream(ctx context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	if method != hookwharfv1.ChorusService_ImportWebhooks_FullMethodName {
		return nil, newUnsupportedError(method)
	}
	return &importStream{conn: c, ctx: ctx, done: make(chan struct{})}, nil
}

// importStream sends its messages' chunks as the body of one request. The generated client calls no other method of
// grpc.ClientStream than those below.
type importStream struct {
	grpc.ClientStream

	conn *Conn
	ctx  context.Context
	body *io.PipeWriter // nil until the request has started

	done   chan struct{} // closed once report and err are set
	report hookwharfv1.WebhookImport
	err    error
}

func (s *importStream) startRequestOnce(dryRun bool) {
	if s.body != nil {
		return
	}
	reader, writer := io.Pipe()
	s.body = writer
	go func() {
		defer close(s.done)
		defer reader.Close()
		// An error in the body aborts the request, so the gateway never sees an orderly end.
		defer context.AfterFunc(s.ctx, func() { writer.CloseWithError(s.ctx.Err()) })()
		target := apidoc.ImportPath + "?dry_run=" + strconv.FormatBool(dryRun)
		s.err = s.conn.send(s.ctx, http.MethodPost, target, "application/jsonl", reader, &s.report)
	}()
}

// SendMsg returns io.EOF once the request has ended, as gRPC does. RecvMsg then returns the cause.
func (s *importStream) SendMsg(message any) error {
	request := message.(*hookwharfv1.ImportWebhooksRequest)
	s.startRequestOnce(request.GetDryRun())
	if _, err := s.body.Write(request.GetChunk()); err != nil {
		return io.EOF
	}
	return nil
}

func (s *importStream) CloseSend() error {
	s.startRequestOnce(false)
	return s.body.Close()
}

func (s *importStream) RecvMsg(response any) error {
	<-s.done
	proto.Merge(response.(proto.Message), &s.report)
	return s.err
}
