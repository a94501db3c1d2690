package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
)

const importChunk = 256 << 10

func (s *session) importCommands() *cobra.Command {
	command := &cobra.Command{
		Use: "chorus FILE", Short: "Bring a Chorus installation's webhooks and deliveries over", Args: checked(cobra.ExactArgs(1)),
		Long: "Read webhooks and deliveries from JSON Lines (- is standard input), keeping their ids, secrets and signed bytes.\n" +
			"A malformed line stops the import whole. A second run skips what the first one brought. docs/chorus.md has the format.",
		Example: "  hookwharf import chorus --dry-run chorus.jsonl",
	}
	dryRun := command.Flags().Bool("dry-run", false, "Report what would happen, and change nothing.")
	command.RunE = s.run(func(ctx context.Context, args []string) error {
		input, err := open(args[0], s.in)
		if err != nil {
			return err
		}
		defer input.Close()
		report, err := s.upload(ctx, input, *dryRun)
		if refusal, ok := status.FromError(err); ok && err != nil {
			return client.ErrorOf(refusal)
		}
		if err != nil {
			return err
		}
		if s.json {
			return s.show(report, false)
		}
		_, err = io.WriteString(s.out, describeImport(report))
		return err
	})
	group := s.group("import", "Bring another installation's data over")
	group.AddCommand(command)
	return group
}

func (s *session) upload(ctx context.Context, input io.Reader, dryRun bool) (*hookwharfv1.WebhookImport, error) {
	// A file that cannot be read to its end cancels the call, so that its beginning is not taken for the whole.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.client.Admin.ImportWebhooks(ctx)
	if err != nil {
		return nil, err
	}
	for {
		chunk, err := io.ReadAll(io.LimitReader(input, importChunk))
		if err != nil {
			return nil, err
		}
		// io.EOF means that the service has answered already.
		err = stream.Send(&hookwharfv1.ImportWebhooksRequest{Chunk: chunk, DryRun: dryRun})
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if err != nil || len(chunk) < importChunk {
			return stream.CloseAndRecv()
		}
	}
}

func describeImport(r *hookwharfv1.WebhookImport) string {
	var text strings.Builder
	heading, closed := "Imported.", "is closed"
	if r.GetDryRun() {
		heading, closed = "Dry run: nothing was changed.", "would be closed"
	}
	fmt.Fprintf(&text, "%s\nWebhooks: %d\nDeliveries: %d queued, %d delivered, %d dead letters, %d quarantined\nAlready here: %d\n",
		heading, r.GetWebhooks(), r.GetQueued(), r.GetDelivered(), r.GetDeadLetters(), r.GetQuarantined(), r.GetKnown())
	for _, id := range r.GetQuarantinedIds() {
		fmt.Fprintf(&text, "Quarantined %s: LEGACY_DELIVERY_PAYLOAD_NOT_DURABLE\n", harmless(id))
	}
	for _, w := range r.GetInvalidInactive() {
		fmt.Fprintf(&text, "Invalid inactive webhook %s: %s\n", harmless(w.GetId()), harmless(w.GetReason()))
	}
	for _, w := range r.GetInvalidActive() {
		fmt.Fprintf(&text, "Invalid active webhook %s: %s\n", harmless(w.GetId()), harmless(w.GetReason()))
	}
	if len(r.GetInvalidActive()) > 0 {
		fmt.Fprintf(&text, "Chorus admission %s until each invalid active webhook is repaired, disabled or deleted.\n", closed)
	}
	return text.String()
}
