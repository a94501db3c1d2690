package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/app"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/cli/remote"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/schema"
)

// withSettings gives a command the named settings. By the time it runs, they are read from flags and variables, and valid.
func withSettings(command *cobra.Command, names ...string) *config.Config {
	settings := config.Default()
	flags := settings.Bind(command.Flags(), names...)
	command.PreRunE = func(*cobra.Command, []string) error {
		if err := flags.ReadEnvironment(); err != nil {
			return err
		}
		return settings.Validate(names...)
	}
	return &settings
}

func newServe() *cobra.Command {
	serve := &cobra.Command{
		Use: "serve", Short: "Run one service, or all of them", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return remote.Usage(errors.New("name what to run: serve all, registration, materializer, sender or gateway"))
		},
	}
	for role, short := range map[config.Role]string{
		config.All:          "Run every service in one process",
		config.Registration: "Run the control plane: accounts, endpoints, history and replays",
		config.Materializer: "Run the data plane: emit, fan-out, scheduling and signing",
		config.Sender:       "Send the requests that materializers hand out",
		config.Gateway:      "Serve REST, MCP and the dashboard",
	} {
		command := &cobra.Command{
			Use: string(role), Short: short, Args: cobra.NoArgs,
			Long: short + ".\n\nEach flag has a variable: --log-level is HOOKWHARF_LOG_LEVEL.",
		}
		settings := withSettings(command, config.Names(role)...)
		command.RunE = func(command *cobra.Command, _ []string) error {
			process, err := app.New(command.Context(), role, *settings, Version())
			if err != nil {
				return err
			}
			return process.Run(command.Context())
		}
		serve.AddCommand(command)
	}
	return serve
}

func newMigrate() *cobra.Command {
	command := &cobra.Command{
		Use: "migrate", Short: "Create or update the schema hookwharf", Args: cobra.NoArgs,
		Long: "Create or update the schema hookwharf. It needs no superuser, and several may run at once.\n" +
			"Connect directly: its lock does not hold through a pooler in transaction mode.",
	}
	settings := withSettings(command, "database-url")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := migrate(command.Context(), *settings); err != nil {
			return err
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "The schema is up to date (version %d).\n", schema.Latest())
		return err
	}
	return command
}

func migrate(ctx context.Context, settings config.Config) error {
	return app.AwaitDatabase(ctx, app.NewLogger(settings), func() error { return schema.Migrate(ctx, settings.DatabaseURL) })
}

func newCredentials() *cobra.Command {
	return &cobra.Command{
		Use: "credentials", Short: "Print a fresh encryption key, admin key and service token", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), devenv.Format(freshCredentials()))
			return err
		},
	}
}

func freshCredentials() map[string]string {
	return map[string]string{
		config.Variable("encryption-keys"): keyring.NewKey(),
		config.Variable("admin-key"):       auth.NewToken(),
		config.Variable("service-token"):   rand.Text(),
	}
}
