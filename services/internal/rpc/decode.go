package rpc

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// maxRequestElements bounds the elements of all repeated and map fields in one request. The budgets count encoded
// bytes, and an empty element of 2 bytes decodes to hundreds. A full batch with all its tags has 6,000.
const maxRequestElements = 20_000

// decodeRequest unmarshals data into request, unless it has more than maxRequestElements.
func decodeRequest(data []byte, request proto.Message) error {
	if len(data) > maxRequestElements && countElements(data, request.ProtoReflect().Descriptor()) > maxRequestElements {
		return apierror.TooLarge("request", "may hold at most %d elements in all its repeated and map fields", maxRequestElements)
	}
	if err := proto.Unmarshal(data, request); err != nil {
		return apierror.New(codes.InvalidArgument, apierror.ReasonValidation, "failed to unmarshal the request: %v", err)
	}
	return nil
}

// decodeBuffers is decodeRequest for a message in gRPC's buffers.
func decodeBuffers(data mem.BufferSlice, request proto.Message) error {
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	return decodeRequest(buffer.ReadOnlyData(), request)
}

// countElements counts the elements in an encoded message without allocating, and each byte of a packed field as one.
// It stops past maxRequestElements, and at malformed data, where proto.Unmarshal also stops.
func countElements(data []byte, message protoreflect.MessageDescriptor) (count int) {
	fields := message.Fields()
	for len(data) > 0 && count <= maxRequestElements {
		number, wireType, tagLength := protowire.ConsumeTag(data)
		if tagLength < 0 {
			break
		}
		valueLength := protowire.ConsumeFieldValue(number, wireType, data[tagLength:])
		if valueLength < 0 {
			break
		}
		value := data[tagLength : tagLength+valueLength]
		data = data[tagLength+valueLength:]
		field := fields.ByNumber(number)
		if field == nil {
			continue
		}
		if field.Cardinality() == protoreflect.Repeated {
			count++
		}
		if wireType != protowire.BytesType {
			continue
		}
		content, _ := protowire.ConsumeBytes(value)
		if nested := field.Message(); nested != nil {
			count += countElements(content, nested)
		} else if field.IsPacked() {
			count += len(content)
		}
	}
	return count
}
