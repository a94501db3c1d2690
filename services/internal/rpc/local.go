package rpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// Local is a connection to a server in the same process. Calls and streams go through the server's interceptors, and
// nothing is serialized: the handler gets the caller's own request and may keep or change it. A unary call runs on the
// caller's goroutine. No metadata travels back.
type Local struct {
	server         *Server
	streamMetadata metadata.MD
}

// Connect returns a Local. Its streams carry the token, if one is given.
func (s *Server) Connect(token string) *Local {
	if token == "" {
		return &Local{server: s}
	}
	return &Local{s, metadata.New(bearerOf(token))}
}

// Invoke implements grpc.ClientConnInterface.
func (l *Local) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	ctx = headers.WithIncoming(ctx, headers.GetOutgoing(ctx))
	response, err := l.server.call(ctx, name, func(context.Context, any) (any, error) { return request, nil })
	if err != nil {
		return err
	}
	proto.Merge(reply.(proto.Message), response.(proto.Message))
	return nil
}
