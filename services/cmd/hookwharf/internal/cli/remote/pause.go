package remote

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// pauseCommand makes pause, or resume. What to pause is always named, so that a default team is never paused by mistake.
func (s *session) pauseCommand(verb string, paused bool) *cobra.Command {
	short := "Hold deliveries, without spending attempts; events still queue"
	if !paused {
		short = "Send the deliveries that pause held"
	}
	parent := s.group(verb, short)
	mask := &fieldmaskpb.FieldMask{Paths: []string{"paused"}}
	add := func(use, what, example string, update func(ctx context.Context, id string) (proto.Message, error)) {
		names := strings.Fields(use)[1:]
		parent.AddCommand(&cobra.Command{
			Use: use, Short: strings.ToUpper(verb[:1]) + verb[1:] + " " + what, Example: "  hookwharf " + verb + " " + example,
			Args: checked(cobra.ExactArgs(len(names))),
			ValidArgsFunction: func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
				return s.completeID(command, strings.Join(names, ""))
			},
			RunE: s.run(func(ctx context.Context, args []string) error {
				response, err := update(ctx, strings.Join(args, ""))
				if err != nil {
					return err
				}
				return s.show(response, false)
			}),
		})
	}
	add("endpoint ENDPOINT", "one endpoint", "endpoint whe_… --team acme", func(ctx context.Context, id string) (proto.Message, error) {
		return s.client.Endpoints.UpdateEndpoint(ctx, &hookwharfv1.UpdateEndpointRequest{Id: id, Paused: &paused, UpdateMask: mask})
	})
	add("team TEAM", "one team", "team acme", func(ctx context.Context, id string) (proto.Message, error) {
		return s.client.Admin.UpdateTeam(ctx, &hookwharfv1.PutTeamRequest{TeamId: id, Paused: &paused, UpdateMask: mask})
	})
	add("all", "all teams", "all", func(ctx context.Context, _ string) (proto.Message, error) {
		if s.team != "" {
			return nil, usagef("all means every team, but the team %s is named; for that one, use %s team", s.team, verb)
		}
		return s.client.Admin.UpdateInstallation(ctx, &hookwharfv1.UpdateInstallationRequest{Paused: &paused, UpdateMask: mask})
	})
	return parent
}
