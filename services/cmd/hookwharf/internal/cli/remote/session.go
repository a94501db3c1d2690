package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

const (
	// keyVariable holds any API key. There is no flag for one, because other users can read a command line.
	keyVariable = "HOOKWHARF_KEY"
	devTeam     = "demo"

	completionTimeout = 2 * time.Second
)

// session is one run of a client command: its common flags, its connection and its streams.
type session struct {
	config client.Config
	tls    rpc.TLS
	devDir string
	json   bool
	// team is the one that the user named; actingTeam is that, or else dev's own.
	team, actingTeam string

	client        *client.Client
	in            io.Reader
	out, messages io.Writer
	// headed is true once a table's heading is out.
	headed bool
}

// textFlag is a common flag that its HOOKWHARF_* variable stands in for.
type textFlag struct {
	name  string
	value *string
	usage string
}

func (s *session) textFlags() []textFlag {
	return []textFlag{
		{"team", &s.team, "The team to act for. On a local dev, demo."},
		{"grpc-target", &s.config.Target, "The service's URL or gRPC address, if not $" + devenv.URL + ". Its key is $" + keyVariable + " or $" + devenv.AdminKey + "."},
		{"emit-target", &s.config.EmitTarget, "The materializer's gRPC address, where the services run apart."},
		{"dev-data", &s.devDir, "The data directory of the dev to use, if it is not ./" + devenv.DefaultDir + " or one above."},
		{"tls-ca-file", &s.tls.CAFile, "The authority that signed the service's certificate."},
		{"tls-cert-file", &s.tls.CertFile, "A client certificate, for mutual TLS."},
		{"tls-key-file", &s.tls.KeyFile, "That certificate's key."},
		{"tls-server-name", &s.tls.ServerName, "The name in the service's certificate. By default the address's, or hookwharf under mutual TLS."},
	}
}

func (s *session) addFlags(command *cobra.Command) {
	flags := command.PersistentFlags()
	for _, flag := range s.textFlags() {
		flags.StringVar(flag.value, flag.name, "", flag.usage)
	}
	flags.BoolVar(&s.json, "json", false, "Print JSON: one line for each answer.")
	flags.BoolVar(&s.config.Plaintext, "plaintext", false, "Use no TLS to an address that is not loopback.")
	flags.DurationVar(&s.config.Timeout, "timeout", client.DefaultTimeout, "How long each try of a call may take.")
	flags.IntVar(&s.config.MaxAttempts, "tries", client.DefaultMaxAttempts, "How often to try a call that is safe to repeat.")
	_ = command.RegisterFlagCompletionFunc("team", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return s.completeID(command, "TEAM")
	})
	command.SetFlagErrorFunc(misused)
}

// run makes a RunE that connects first.
func (s *session) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		s.in, s.out, s.messages = command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr()
		if err := s.connect(command); err != nil {
			return shown(usageError{err})
		}
		defer s.client.Close()
		return shown(s.advise(body(command.Context(), args)))
	}
}

// httpServerPattern matches grpc-go's errors for a peer that is an ordinary HTTP server. They have no type of their own.
var httpServerPattern = regexp.MustCompile(`unexpected HTTP status code|unexpected content-type|looked like an HTTP/1|ALPN|no application protocol`)

// advise adds what to do, where a call failed for the way that the session is set up.
func (s *session) advise(err error) error {
	failure, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok:
		return err
	case failure.FromTransport && !isURL(s.config.Target) && httpServerPattern.MatchString(failure.Message):
		return usagef("%s answers HTTP but not gRPC; give its URL, with https:// or http://, in %s or --grpc-target (%s)",
			s.config.Target, devenv.URL, failure.Message)
	case failure.FromTransport && failure.Is(client.ErrUnavailable):
		return fmt.Errorf("no answer from the service; is it running? %w", err)
	case failure.FromTransport && failure.Code == codes.Unimplemented:
		return usagef("%s; where the services run apart, --grpc-target is registration and --emit-target the materializer", failure.Message)
	case s.actingTeam == "" && failure.Fields["Hookwharf-Team"] != nil:
		return usagef("name the team to act for with --team, or in %s", config.Variable("team"))
	}
	return err
}

func (s *session) connect(command *cobra.Command) (err error) {
	for _, flag := range s.textFlags() {
		*flag.value = cmp.Or(*flag.value, os.Getenv(config.Variable(flag.name)))
	}
	s.config.Target = cmp.Or(strings.TrimSpace(s.config.Target), getServiceURL())
	s.config.Plaintext = s.config.Plaintext || os.Getenv(config.Variable("plaintext")) == "true"
	s.config.Key = strings.TrimSpace(cmp.Or(os.Getenv(keyVariable), os.Getenv(devenv.AdminKey)))
	s.actingTeam = s.team
	if err := s.useDev(command); err != nil {
		return err
	}
	switch {
	case s.config.Target == "":
		return fmt.Errorf("found no service: start `hookwharf dev` here, or set %s and %s", devenv.URL, keyVariable)
	case s.config.Key == "":
		return fmt.Errorf("no API key for %s: set %s", s.config.Target, keyVariable)
	}
	if err := s.configureTransport(); err != nil {
		return err
	}
	s.config.Team = s.actingTeam
	s.client, err = client.New(s.config)
	return err
}

// useDev fills in what is missing from a local dev, unless another service was named: its key goes nowhere else.
func (s *session) useDev(command *cobra.Command) (err error) {
	dev := devenv.Find()
	if exported := devenv.Exported(); exported != nil && exported[devenv.GRPCTarget] != dev[devenv.GRPCTarget] {
		dev = exported
	}
	if s.devDir != "" {
		if dev, err = devenv.Read(devenv.Path(s.devDir)); err != nil {
			return fmt.Errorf("found no dev in %s: %w", s.devDir, err)
		}
	}
	if command.Flags().Changed("dev-data") {
		s.config.Target, s.config.EmitTarget, s.config.Key = "", "", os.Getenv(keyVariable)
	}
	elsewhere := func(target string) bool {
		return target != "" && target != dev[devenv.GRPCTarget] && target != dev[devenv.URL]
	}
	if dev == nil || elsewhere(s.config.Target) || elsewhere(s.config.EmitTarget) {
		return nil
	}
	s.config.Target, s.config.Key = cmp.Or(s.config.Target, dev[devenv.GRPCTarget]), cmp.Or(s.config.Key, dev[devenv.AdminKey])
	// An admin finds events in every team, so naming one would only hide some.
	if s.config.Key == dev[devenv.AdminKey] && command.Parent().Name() != "events" {
		s.actingTeam = cmp.Or(s.team, devTeam)
	}
	return nil
}

// completeID offers the first page of teams, endpoints or webhooks, whichever the argument names.
func (s *session) completeID(command *cobra.Command, argument string) (ids []string, _ cobra.ShellCompDirective) {
	s.config.MaxAttempts, s.config.Timeout = 1, completionTimeout
	if s.connect(command) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer s.client.Close()
	const limit = 100
	// A failure completes to nothing.
	switch ctx := command.Context(); argument {
	case "TEAM":
		page, _ := s.client.Admin.ListTeams(ctx, &hookwharfv1.ListTeamsRequest{Limit: limit})
		ids = idsOf(page.GetTeams())
	case "ENDPOINT":
		page, _ := s.client.Endpoints.ListEndpoints(ctx, &hookwharfv1.ListEndpointsRequest{Limit: limit})
		ids = idsOf(page.GetEndpoints())
	case "WEBHOOK":
		page, _ := s.client.Admin.ListWebhooks(ctx, &hookwharfv1.ListWebhooksRequest{Limit: limit})
		ids = idsOf(page.GetWebhooks())
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func idsOf[Item interface{ GetId() string }](items []Item) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = harmless(item.GetId())
	}
	return ids
}
