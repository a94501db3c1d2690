package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/listen"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	// steadyAddress is for an endpoint that was registered beforehand.
	steadyAddress = "127.0.0.1:4000"
)

// receiver is one run of `listen`.
type receiver struct {
	*session

	self                      string
	address                   string
	secrets, types            []string
	status                    int
	chorus, noVerify, headers bool

	printing sync.Mutex
}

// ListenCommand returns `listen`. self is how the user runs this program.
func ListenCommand(self string) *cobra.Command {
	r := &receiver{session: &session{}, self: self}
	command := &cobra.Command{
		Use: "listen", Short: "Receive webhooks on this machine, verify them and print them", Args: checked(cobra.NoArgs),
		Long: "Registers itself as an endpoint of the running service, prints each request that arrives, and deletes the\n" +
			"endpoint when it ends. With --secret or --no-verify it registers nothing, and serves any profile.",
		Example: `  hookwharf listen
  hookwharf listen --type 'invoice.*' --status 500
  hookwharf listen --addr 127.0.0.1:4000 --secret whsec_…`,
	}
	r.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&r.address, "addr", "", "Where to listen. A free loopback port if it registers itself, else "+steadyAddress+".")
	flags.StringArrayVar(&r.secrets, "secret", nil, "The secret or public key of an endpoint that you registered. Repeat it during a rotation.")
	flags.BoolVar(&r.noVerify, "no-verify", false, "Take every request.")
	flags.StringSliceVar(&r.types, "type", nil, "The event types to subscribe to. All, if none is given.")
	flags.BoolVar(&r.chorus, "chorus", false, "Register as a Chorus webhook, for every signal, transition and approval.")
	flags.IntVar(&r.status, "status", http.StatusOK, "The HTTP status to answer with.")
	flags.BoolVar(&r.headers, "headers", false, "Print the headers too.")
	command.MarkFlagsMutuallyExclusive("secret", "no-verify", "type", "chorus")
	command.RunE = func(command *cobra.Command, args []string) error {
		if r.status < http.StatusOK || r.status > 599 {
			return misused(command, errors.New("--status must be from 200 to 599"))
		}
		if slices.Contains(r.secrets, "") || flags.Changed("secret") && len(r.secrets) == 0 {
			return misused(command, errors.New("--secret is empty"))
		}
		if !r.noVerify && len(r.secrets) == 0 {
			return r.run(r.registerAndServe)(command, args)
		}
		r.out, r.messages = command.OutOrStdout(), command.ErrOrStderr()
		listener, err := bind(command.Context(), cmp.Or(r.address, steadyAddress))
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(r.messages, "Listening at http://%s/. Ctrl-C stops it.\n\n", listener.Addr())
		return listen.Serve(command.Context(), listener, listen.Handler(r.secrets, r.status, r.print))
	}
	return command
}

func bind(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --addr", err)
	}
	return listener, nil
}

func (r *receiver) registerAndServe(ctx context.Context, _ []string) error {
	// Closing the terminal, or the end of a pipe, must not leave the endpoint behind.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	listener, err := bind(ctx, cmp.Or(r.address, anyLoopbackPort))
	if err != nil {
		return err
	}
	defer listener.Close()
	url := "http://" + listener.Addr().String() + "/"
	registration, err := r.register(ctx, url)
	if err != nil {
		return err
	}
	r.announce(url, registration)
	err = listen.Serve(ctx, listener, listen.Handler([]string{registration.Secret}, r.status, r.print))
	return errors.Join(err, registration.Remove(ctx))
}

func (r *receiver) register(ctx context.Context, url string) (*listen.Registration, error) {
	if r.chorus {
		return listen.RegisterChorus(ctx, r.client, url)
	}
	request := &hookwharfv1.CreateEndpointRequest{Url: url, Description: new("hookwharf listen")}
	if len(r.types) > 0 {
		request.EventTypes = &hookwharfv1.StringList{Values: r.types}
	}
	return listen.Register(ctx, r.client, request)
}

func (r *receiver) announce(url string, registration *listen.Registration) {
	whose, emit := "a Chorus webhook", `--signal '{"id": "signal:1", "signal_type": "alert"}'`
	if !r.chorus {
		eventType := "invoice.paid"
		if len(r.types) > 0 {
			eventType = strings.ReplaceAll(r.types[0], "*", "example")
		}
		whose, emit = "an endpoint of the team "+registration.Team, eventType+` '{"total": 1.10}' --team `+registration.Team
	}
	if r.devDir != "" {
		emit += " --dev-data " + devenv.Quote(r.devDir)
	}
	_, _ = fmt.Fprintf(r.messages, `Listening at %s as %s. Ctrl-C stops it and deletes it.

  Id      %s
  Secret  %s

In another terminal in this directory, send it an event:

  %s emit %s

`, url, whose, registration.ID, registration.Secret, devenv.Quote(r.self), emit)
}

func (r *receiver) print(a listen.Arrival) {
	r.printing.Lock()
	defer r.printing.Unlock()
	if r.json {
		// Bytes that are not UTF-8 become U+FFFD, so nothing can fail.
		line, _ := json.Marshal(a, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
		_, _ = r.out.Write(append(line, '\n'))
		return
	}
	verdict := "not verified"
	if a.Verified {
		verdict = "verified (" + a.Profile + ")"
	} else if a.Refusal != "" {
		verdict = "REFUSED: " + a.Refusal
	}
	lines := []string{fmt.Sprintf("%s  %s  %s, answered %d", a.Time.Format(time.TimeOnly), cmp.Or(a.ID, "(no id)"), verdict, a.Status)}
	if r.headers {
		for _, name := range slices.Sorted(maps.Keys(a.Header)) {
			lines = append(lines, "  "+name+": "+strings.Join(a.Header[name], ", "))
		}
	}
	// Indented, so that a body cannot pass for a verdict.
	for line := range strings.SplitSeq(a.Body, "\n") {
		lines = append(lines, "  "+line)
	}
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	_, _ = io.WriteString(r.out, strings.Join(lines, "\n")+"\n\n")
}
