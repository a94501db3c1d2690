package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/app"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

const banner = `
Hookwharf is running. Ctrl-C stops it; the data stays in %[1]s.

  Dashboard  %[2]s%[6]s
  API        %[2]s
  gRPC       %[3]s
  Admin key  in %[4]s

In another terminal, watch a delivery, a retry and a replay:

  set -a; . %[4]s; set +a
  %[5]s demo

Or emit an event of your own:

  curl "$HOOKWHARF_URL/v1/events" -H "Authorization: Bearer $HOOKWHARF_ADMIN_KEY" \
    -d '{"team_id": "demo", "type": "invoice.paid", "data": {"total": 42}}'

`

// announce makes the team demo, writes the env file and prints what to do next.
func (d *dev) announce(ctx context.Context, process *app.App, out io.Writer) error {
	ctx = metadata.AppendToOutgoingContext(ctx, headers.Authorization, "Bearer "+d.settings.AdminKey)
	if err := ensureTeam(ctx, hookwharfv1.NewAccountServiceClient(process.Local)); err != nil {
		return fmt.Errorf("make the team demo: %w", err)
	}
	link, err := signInPath(ctx, hookwharfv1.NewSessionServiceClient(process.Local))
	if err != nil {
		return fmt.Errorf("make a sign-in link: %w", err)
	}
	dir, err := filepath.Abs(d.dir)
	if err != nil {
		return err
	}
	url, target := "http://"+dialable(process.HTTP), dialable(process.GRPC)
	if err := devenv.Write(devenv.Path(dir), map[string]string{
		devenv.URL: url, devenv.GRPCTarget: target, devenv.AdminKey: d.settings.AdminKey, devenv.DatabaseURL: d.settings.DatabaseURL,
	}); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, banner, dir, url, target, devenv.Quote(devenv.Path(dir)), devenv.Quote(ownCommand()), link)
	return err
}

// ensureTeam leaves a team that exists as it is. If the admin key was revoked, the first run is long past.
func ensureTeam(ctx context.Context, accounts hookwharfv1.AccountServiceClient) error {
	const team = "demo"
	_, err := accounts.GetTeam(ctx, &hookwharfv1.TeamRequest{TeamId: team})
	switch status.Code(err) {
	case codes.NotFound:
		_, err = accounts.PutTeam(ctx, &hookwharfv1.PutTeamRequest{TeamId: team, Name: new("Demo")})
	case codes.Unauthenticated:
		slog.WarnContext(ctx, "the admin key in the env file was revoked; for a new one, replace it in the file credentials")
		return nil
	}
	return err
}

// signInPath is a link that signs the operator in once, within a day. With a revoked admin key it is the sign-in page.
func signInPath(ctx context.Context, sessions hookwharfv1.SessionServiceClient) (string, error) {
	link, err := sessions.CreateOperatorLink(ctx, &hookwharfv1.CreateOperatorLinkRequest{ExpiresIn: new(int32(86400))})
	if status.Code(err) == codes.Unauthenticated {
		return "/dashboard", nil
	}
	return link.GetUrl(), err
}

// dialable turns "every interface" into loopback.
func dialable(address net.Addr) string {
	bound := *address.(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	return bound.String()
}

// ownCommand is how to run this program from any directory.
func ownCommand() string {
	self, err := os.Executable()
	if onPath, _ := exec.LookPath("hookwharf"); err != nil || onPath == self {
		return "hookwharf"
	}
	return self
}
