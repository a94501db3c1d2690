package rpc

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// checkText refuses a request with a string that PostgreSQL would. Payloads are bytes, and are not looked at.
func checkText(request any) error {
	if path, bad := badTextIn(request.(proto.Message).ProtoReflect()); bad {
		return apierror.Invalid(strings.TrimPrefix(path, "."), "must be UTF-8 text without the NUL character")
	}
	return nil
}

func badText(text string) bool { return strings.IndexByte(text, 0) >= 0 || !utf8.ValidString(text) }

// badTextIn builds the path, such as ".events[3].type", only on the way back from a find.
func badTextIn(message protoreflect.Message) (path string, bad bool) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if path, bad = badTextInField(field, value); bad && !isBareList(field) {
			path = "." + string(field.Name()) + path
		}
		return !bad
	})
	return path, bad
}

// REST shows a message whose only field is "values" as an array.
func isBareList(field protoreflect.FieldDescriptor) bool {
	return field.Name() == "values" && field.ContainingMessage().Fields().Len() == 1
}

func badTextInField(field protoreflect.FieldDescriptor, value protoreflect.Value) (path string, bad bool) {
	switch {
	case field.IsMap():
		// The path leaves the key out, which is the caller's text.
		value.Map().Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
			_, bad = badTextInValue(field.MapValue(), item)
			bad = bad || badText(key.String())
			return !bad
		})
		return "", bad
	case field.IsList():
		list := value.List()
		for i := range list.Len() {
			if path, bad = badTextInValue(field, list.Get(i)); bad {
				if field.Kind() == protoreflect.MessageKind {
					path = fmt.Sprintf("[%d]%s", i, path)
				}
				break
			}
		}
		return path, bad
	default:
		return badTextInValue(field, value)
	}
}

func badTextInValue(field protoreflect.FieldDescriptor, value protoreflect.Value) (path string, bad bool) {
	switch field.Kind() {
	case protoreflect.StringKind:
		return "", badText(value.String())
	case protoreflect.MessageKind:
		return badTextIn(value.Message())
	default:
		return "", false
	}
}

// checkStreamText spares the senders' stream: nothing may stop a result from being recorded. The calls in a bundle
// are checked one by one.
func checkStreamText(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if info.FullMethod == api.DispatchService_Work_FullMethodName || info.FullMethod == api.BundleService_Call_FullMethodName {
		return handler(server, stream)
	}
	return handler(server, textStream{stream})
}

type textStream struct{ grpc.ServerStream }

func (s textStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return checkText(message)
}
