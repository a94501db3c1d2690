// Package cli is the hookwharf command: a file for each subcommand, or family of them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/cli/remote"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// version is set by the linker in a release.
var version string

// Version is the release's, or else the module's as `go install` recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "hookwharf",
		Short:         "A self-hosted webhook service on PostgreSQL",
		Version:       Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// Running the service.
	root.AddCommand(newDev(), newServe(), newMigrate(), newCredentials(), newReseal())

	// Talking to it.
	root.AddCommand(remote.Commands(Version())...)

	// Trying it out.
	root.AddCommand(remote.ListenCommand(ownCommand()), remote.DemoCommand(ownCommand()))

	// Moving data.
	root.AddCommand(newRelay())
	return root
}

// Main runs the command line and returns the exit status. The first SIGINT or SIGTERM ends the command's context; a
// second ends the process.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if err := execute(ctx, newRoot()); err != nil {
		// The SDK's errors already begin with the name.
		fmt.Fprintln(os.Stderr, "hookwharf:", strings.TrimPrefix(err.Error(), "hookwharf: "))
		return remote.ExitCode(err)
	}
	return 0
}

// execute counts whatever stops a command before it runs as a usage error: its name, arguments, flags and settings.
// A malformed database URL is one too, though it shows only when the command opens it.
func execute(ctx context.Context, root *cobra.Command) error {
	ran := false
	var watch func(*cobra.Command)
	watch = func(command *cobra.Command) {
		if run := command.RunE; run != nil {
			command.RunE = func(command *cobra.Command, args []string) error {
				ran = true
				return run(command, args)
			}
		}
		for _, child := range command.Commands() {
			watch(child)
		}
	}
	watch(root)
	err := root.ExecuteContext(ctx)
	if err != nil && !ran || errors.Is(err, postgres.ErrBadURL) {
		return remote.Usage(err)
	}
	return err
}
