package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/app"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/reseal"
)

func newReseal() *cobra.Command {
	command := &cobra.Command{
		Use: "reseal", Short: "Encrypt what is stored under older keys again, under the first", Args: cobra.NoArgs,
		Long: "Encrypt signing secrets, custom headers, URLs, endpoints' credentials and receipts again under the first key, while the services run.\n" +
			"Run it only after every registration and materializer process has that key first. It can be stopped and run again.",
	}
	settings := withSettings(command, "database-url", "encryption-keys")
	dryRun := command.Flags().Bool("dry-run", false, "Count what is under older keys, and change nothing.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		pool, ring, err := app.OpenDatabase(command.Context(), *settings, app.NewLogger(*settings))
		if err != nil {
			return err
		}
		defer pool.Close()
		run, verb := reseal.Run, "Resealed"
		if *dryRun {
			run, verb = reseal.Stale, "Under older keys are"
		}
		counts, err := run(command.Context(), pool, ring)
		if err != nil {
			return err
		}
		advice := "Everything is under the first key. If every process has it first, remove the others from HOOKWHARF_ENCRYPTION_KEYS."
		if *dryRun && counts.Total() > 0 {
			advice = "Keep the older keys until `hookwharf reseal` has run."
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "%s signing secrets: %d, sets of custom headers: %d, receipts: %d, URLs: %d, sets of credentials: %d.\n%s\n",
			verb, counts.Secrets, counts.Headers, counts.Receipts, counts.URLs, counts.Settings, advice)
		return err
	}
	return command
}
