package remote

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
)

func (s *session) replayCommand() *cobra.Command {
	command, form := s.formCommand(call{
		use: "replay ENDPOINT", short: "Send an endpoint the events of a time window again",
		method: hookwharfv1.ReplayService_ReplayWindow_FullMethodName, example: "whe_… --team acme --created-after 6h --dry-run",
	})
	command.RunE = s.run(func(ctx context.Context, args []string) error {
		request, err := form.request(args, s)
		if err != nil {
			return err
		}
		window := request.(*hookwharfv1.ReplayWindowRequest)
		total, cursor := 0, ""
		for step, err := range client.Pages(form.context(ctx), s.client.Replays.ReplayWindow, window) {
			if err == nil && s.json {
				err = s.show(step, true)
			}
			switch {
			case err != nil && cursor != "":
				return fmt.Errorf("%w; %d events were taken before that: go on with --cursor %s", err, total, cursor)
			case err != nil:
				return err
			}
			total, cursor = total+int(step.GetCount()), step.GetNextCursor()
		}
		switch {
		case s.json:
		case window.GetDryRun():
			_, err = fmt.Fprintf(s.out, "Would replay %s.\n", events(total))
		default:
			_, err = fmt.Fprintf(s.out, "Replaying %s.\n", events(total))
		}
		return err
	})
	return command
}

func events(count int) string {
	if count == 1 {
		return "1 event"
	}
	return fmt.Sprintf("%d events", count)
}
