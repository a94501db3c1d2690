package remote

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/demo"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
)

// DemoCommand returns `demo`. self is how the user runs this program.
func DemoCommand(self string) *cobra.Command {
	s := &session{}
	command := &cobra.Command{
		Use: "demo", Short: "Show a delivery, a retry and a replay on the running service", Args: checked(cobra.NoArgs),
		Long: "Starts a receiver on this machine, registers it, emits two events of the type demo.invoice.paid, and deletes\n" +
			"the endpoint again. It needs an admin or host key, and a team on the standard profile.",
		Example: "  hookwharf demo",
	}
	s.addFlags(command)
	_ = command.PersistentFlags().MarkHidden("json") // it exists
	address := command.Flags().String("addr", anyLoopbackPort, "Where the receiver listens.")
	command.RunE = s.run(func(ctx context.Context, _ []string) error {
		listener, err := bind(ctx, *address)
		if err != nil {
			return err
		}
		defer listener.Close()
		if err := demo.Run(ctx, s.client, listener, s.out); err != nil {
			return err
		}
		_, err = fmt.Fprintf(s.out, "\nNext, watch events of your own arrive:\n\n  %s listen\n", devenv.Quote(self))
		return err
	})
	return command
}
