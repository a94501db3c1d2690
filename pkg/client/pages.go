package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// Pages makes a call again and again, following its cursor, and yields each response. It serves every list, and
// Replays.ReplayWindow. An error is the last thing yielded. The request is not changed.
func Pages[Request, Response proto.Message](
	ctx context.Context, call func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) iter.Seq2[Response, error] {
	return func(yield func(Response, error) bool) {
		next, pageCtx := request, ctx
		for {
			response, err := call(pageCtx, next)
			if !yield(response, err) || err != nil {
				return
			}
			cursor := nextCursor(response)
			if cursor == "" {
				return
			}
			next = withCursor(request, cursor).(Request)
			// Each call is a command of its own, so it cannot have the key of the first.
			if keys := headersOf(ctx)[keyHeader]; len(keys) > 0 {
				pageCtx = WithIdempotencyKey(ctx, derivedKey(keys[0], cursor))
			}
		}
	}
}

// All yields each item of a list, fetching pages as they are needed.
//
//	for endpoint, err := range client.All(ctx, c.Endpoints.ListEndpoints, &hookwharfv1.ListEndpointsRequest{},
//		(*hookwharfv1.ListEndpointsResponse).GetEndpoints) {
func All[Request, Response proto.Message, Item any](
	ctx context.Context, call func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
	items func(Response) []Item,
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for page, err := range Pages(ctx, call, request) {
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range items(page) {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

func nextCursor(response any) string {
	if list, ok := response.(interface{ GetPage() *hookwharfv1.Page }); ok {
		response = list.GetPage()
	}
	if more, ok := response.(interface{ GetNextCursor() string }); ok {
		return more.GetNextCursor()
	}
	return ""
}

func withCursor(request proto.Message, cursor string) proto.Message {
	next := request.ProtoReflect().New()
	proto.Merge(next.Interface(), request)
	next.Set(next.Descriptor().Fields().ByName("cursor"), protoreflect.ValueOfString(cursor))
	if outbox, ok := next.Interface().(*hookwharfv1.ListWebhookOutboxRequest); ok {
		outbox.After = "" // the cursor under another name
	}
	return next.Interface()
}
