package rpc

import (
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// pipeMessages is how far one end of a local stream may run ahead of the other.
const pipeMessages = 16

type streamMethod struct {
	implementation any
	grpc.StreamDesc
}

// NewStream implements grpc.ClientConnInterface. The handler runs until it returns, ctx ends or the server's Run does.
func (l *Local) NewStream(ctx context.Context, _ *grpc.StreamDesc, name string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	called, ok := l.server.streams[name]
	if !ok {
		return nil, status.Errorf(codes.Unimplemented, "unknown method %s", name)
	}
	sent, _ := metadata.FromOutgoingContext(ctx)
	ctx, cancel := context.WithCancel(metadata.NewIncomingContext(ctx, metadata.Join(sent, l.streamMetadata)))
	requests, responses := make(chan proto.Message, pipeMessages), make(chan proto.Message, pipeMessages)
	client := &clientEnd{pipeEnd: pipeEnd{ctx, responses, requests}}
	go func() {
		defer close(responses)
		defer cancel()
		defer context.AfterFunc(l.server.life, cancel)()
		info := &grpc.StreamServerInfo{FullMethod: name, IsClientStream: called.ClientStreams, IsServerStream: called.ServerStreams}
		client.err = l.server.interceptStream(called.implementation, serverEnd{pipeEnd{ctx, requests, responses}}, info, called.Handler)
	}()
	return client, nil
}

// pipeEnd passes messages without copying their content: a sender must not touch one again. No metadata travels back.
type pipeEnd struct {
	ctx context.Context
	in  <-chan proto.Message
	out chan<- proto.Message
}

func (p pipeEnd) Context() context.Context { return p.ctx }

func (p pipeEnd) SendMsg(message any) error {
	select {
	case p.out <- message.(proto.Message):
		return nil
	case <-p.ctx.Done():
		return io.EOF
	}
}

// move makes into share the fields of from.
func move(into any, from proto.Message) {
	target := into.(proto.Message).ProtoReflect()
	from.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		target.Set(field, value)
		return true
	})
}

type serverEnd struct{ pipeEnd }

func (serverEnd) SetHeader(metadata.MD) error  { return nil }
func (serverEnd) SendHeader(metadata.MD) error { return nil }
func (serverEnd) SetTrailer(metadata.MD)       {}

func (s serverEnd) RecvMsg(into any) error {
	select {
	case message, open := <-s.in:
		if !open {
			return io.EOF
		}
		move(into, message)
		return nil
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

type clientEnd struct {
	pipeEnd
	// err is the handler's, set before in is closed.
	err error
}

func (*clientEnd) Header() (metadata.MD, error) { return nil, nil }
func (*clientEnd) Trailer() metadata.MD         { return nil }

func (c *clientEnd) CloseSend() error {
	close(c.out)
	return nil
}

// RecvMsg needs no context: the handler returns when that ends.
func (c *clientEnd) RecvMsg(into any) error {
	message, open := <-c.in
	switch {
	case open:
		move(into, message)
		return nil
	case c.err != nil:
		return c.err
	}
	return io.EOF
}
