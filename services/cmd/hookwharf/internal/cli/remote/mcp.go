package remote

import (
	"context"
	"errors"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/services/gateway/mcp"
)

func (s *session) mcpCommand(version string) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve MCP tools on standard input and output",
		Long:  "Serves the Model Context Protocol on standard input and output. The tools act with this command's key and team.",
		Example: `  In an MCP client's settings:
  {"mcpServers": {"hookwharf": {"command": "hookwharf", "args": ["mcp"]}}}`,
		Args: checked(cobra.NoArgs),
		RunE: s.run(func(ctx context.Context, _ []string) error {
			if err := mcp.NewServer(s.client.Conn(), version).Run(ctx, &sdk.StdioTransport{}); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		}),
	}
}
