package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/cli/remote"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/relay"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// relaying is one run of `relay`.
type relaying struct {
	sourceURL, databaseURL string
	installOnly, once      bool
}

func newRelay() *cobra.Command {
	r := &relaying{}
	command := &cobra.Command{
		Use: "relay", Short: "Forward events from an application's own PostgreSQL", Args: cobra.NoArgs,
		Long: "Installs hookwharf.emit and a small table in the source database, and moves each committed row to Hookwharf's\n" +
			"database, exactly once and in order. Subscriptions are pinned on arrival. Several relays may serve one source.",
		Example: `  hookwharf relay --source-url postgres://app@app-db/app --database-url postgres://hookwharf@hookwharf-db/hookwharf
  hookwharf relay --source-url postgres://owner@app-db/app --install-only`,
		RunE: func(command *cobra.Command, _ []string) error { return r.run(command) },
	}
	flags := command.Flags()
	flags.StringVar(&r.sourceURL, "source-url", "", "The application's database. ($"+config.Variable("source-url")+")")
	flags.StringVar(&r.databaseURL, "database-url", "", "Hookwharf's database; by default a local dev's. ($"+devenv.DatabaseURL+")")
	flags.BoolVar(&r.installOnly, "install-only", false, "Create or update the function and the table, and exit.")
	flags.BoolVar(&r.once, "once", false, "Forward what is waiting, and exit.")
	command.MarkFlagsMutuallyExclusive("install-only", "once")
	return command
}

func (r *relaying) run(command *cobra.Command) error {
	ctx := command.Context()
	source, err := openForRelay(ctx, "source-url", r.sourceURL, "")
	if err != nil {
		return err
	}
	defer source.Close()
	if r.installOnly {
		if _, err := relay.Install(ctx, source); err != nil {
			return err
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), "hookwharf.emit is installed in the source database.")
		return err
	}

	target, err := openForRelay(ctx, "database-url", r.databaseURL, devenv.Find()[devenv.DatabaseURL])
	if err != nil {
		return err
	}
	defer target.Close()
	logger := slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
	forwarder, err := relay.New(ctx, source, target, logger)
	if err != nil {
		return err
	}
	if !r.once {
		logger.Info("forwarding what hookwharf.emit commits in the source database")
		return forwarder.Run(ctx)
	}
	began := time.Now()
	counts, err := forwarder.Drain(ctx)
	_, _ = fmt.Fprintf(command.OutOrStdout(), "Events forwarded: %d, in %s. Rejected among them: %d.\n",
		counts.Forwarded, time.Since(began).Round(time.Millisecond), counts.Rejected)
	return err
}

func openForRelay(ctx context.Context, flag, given, fallback string) (*postgres.Pool, error) {
	url := cmp.Or(given, os.Getenv(config.Variable(flag)), fallback)
	if url == "" {
		return nil, remote.Usage(fmt.Errorf("give --%s, or set %s", flag, config.Variable(flag)))
	}
	pool, err := postgres.Open(ctx, url, 1)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return pool, nil
}
