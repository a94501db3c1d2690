// Command emit sends events through the Go SDK: one, a batch, and a stream. It reads the variables that
// `hookwharf dev` writes to its env file.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/sync/errgroup"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	hookwharf, err := client.New(client.Config{Target: os.Getenv("HOOKWHARF_GRPC_TARGET"), Key: os.Getenv("HOOKWHARF_ADMIN_KEY")})
	if err != nil {
		return err
	}
	defer hookwharf.Close()

	one, err := hookwharf.Emit(ctx, paid(1))
	if err != nil {
		return err
	}
	fmt.Println(one.GetEvent().GetId())

	batch, err := hookwharf.EmitBatch(ctx, &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{paid(2), paid(3)}})
	if err != nil {
		return err
	}
	for _, accepted := range batch.GetEvents() {
		fmt.Println(accepted.GetId())
	}
	return stream(ctx, hookwharf, paid(4), paid(5))
}

// stream sends and receives at the same time, since answers that nobody reads would in the end hold the events up.
func stream(ctx context.Context, hookwharf *client.Client, events ...*hookwharfv1.EmitRequest) error {
	group, ctx := errgroup.WithContext(ctx)
	call, err := hookwharf.EmitStream(ctx)
	if err != nil {
		return err
	}
	group.Go(func() error {
		for _, event := range events {
			if call.Send(event) != nil {
				break // Recv has the reason
			}
		}
		return call.CloseSend()
	})
	group.Go(func() error {
		for {
			answer, err := call.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			fmt.Println(answer.GetEvent().GetId())
		}
	})
	return group.Wait()
}

// paid has an idempotency key, so running the program twice sends nothing new.
func paid(invoice int) *hookwharfv1.EmitRequest {
	return &hookwharfv1.EmitRequest{
		TeamId: "demo", Type: "invoice.paid", Data: fmt.Appendf(nil, `{"invoice": %d}`, invoice),
		IdempotencyKey: fmt.Sprintf("invoice-%d-paid", invoice),
	}
}
