package rpc

import (
	"runtime"
	"sync"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

var protoCodec = encoding.GetCodecV2(protocodec.Name)

// serverCodec is the protobuf codec, extended by rawRequest and chargedResponse.
type serverCodec struct{ encoding.CodecV2 }

// rawRequest receives a message without decoding it. The receiver must free data.
type rawRequest struct{ data mem.BufferSlice }

// chargedResponse is a response that holds part of a budget until its bytes have left the process.
type chargedResponse struct {
	message proto.Message
	release func()
}

func (c serverCodec) Unmarshal(data mem.BufferSlice, into any) error {
	raw, ok := into.(*rawRequest)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	raw.data.Free() // not empty only if a client sends a second message in a unary call
	data.Ref()
	raw.data = data
	return nil
}

func (c serverCodec) Marshal(value any) (mem.BufferSlice, error) {
	response, ok := value.(*chargedResponse)
	if !ok {
		return c.CodecV2.Marshal(value)
	}
	release := sync.OnceFunc(response.release)
	encoded, err := proto.Marshal(response.message)
	if err != nil {
		release()
		return nil, err
	}
	// gRPC frees the buffer when it is written or its stream is reset, but may just drop it when the connection closes.
	runtime.AddCleanup(&encoded, func(release func()) { release() }, release)
	return mem.BufferSlice{mem.NewBuffer(&encoded, releasingPool{release: release})}, nil
}

// releasingPool reports when gRPC frees a buffer.
type releasingPool struct {
	mem.NopBufferPool

	release func()
}

func (p releasingPool) Put(*[]byte) { p.release() }
