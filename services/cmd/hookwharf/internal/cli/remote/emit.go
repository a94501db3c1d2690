package remote

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
)

func (s *session) emitCommand() *cobra.Command {
	command, form := s.formCommand(call{
		use: "emit", short: "Emit one event, or a file of them", method: hookwharfv1.EmitService_Emit_FullMethodName,
		long: "Emits one event, or with --file one for each line of a JSON Lines file, in order. A line is the body of\n" +
			"POST /v1/events; --team stands in for a missing team_id. A file is checked whole before any of it is sent.",
		example: `invoice.paid '{"total": 1.10}' --team acme --tags order:17
  hookwharf emit invoice.paid @invoice.json --team acme --idempotency-key inv-17-paid
  hookwharf emit --signal '{"id": "signal:1", "signal_type": "alert"}'
  hookwharf emit --file events.jsonl`,
	})
	command.Use, command.Args = "emit [TYPE DATA]", checked(cobra.MaximumNArgs(2))
	var file eventFile
	command.Flags().StringVarP(&file.path, "file", "f", "", "A JSON Lines `file` of events; - is standard input.")
	command.Flags().IntVar(&file.from, "from-line", 1, "The first `line` of the file to send, to go on after a failure.")
	command.RunE = s.run(func(ctx context.Context, args []string) error {
		for i, arg := range args {
			if err := command.Flags().Set([]string{"type", "data"}[i], arg); err != nil {
				return usageError{err}
			}
		}
		described := slices.ContainsFunc(form.flags, func(flag *fieldFlag) bool { return flag.given != nil })
		if described == (file.path != "") {
			return misused(command, errors.New("give either one event or --file"))
		}
		if !described {
			return s.emitFile(ctx, file)
		}
		request, err := form.request(nil, s)
		if err != nil {
			return err
		}
		one := request.(*hookwharfv1.EmitRequest)
		one.TeamId = ""
		if err := s.complete(one); err != nil {
			return err
		}
		response, err := s.client.Emit(ctx, one)
		if err != nil {
			return err
		}
		return s.show(response, false)
	})
	return command
}

// complete gives a team event the session's team if it names none, and checks the event.
func (s *session) complete(e *hookwharfv1.EmitRequest) error {
	if field, _ := event.Payload(e); field == "data" {
		if e.TeamId = cmp.Or(e.GetTeamId(), s.actingTeam); e.GetTeamId() == "" {
			return usagef("the event names no team: give --team")
		}
	}
	if bad := event.Validate(e); bad != nil {
		return bad
	}
	return nil
}
