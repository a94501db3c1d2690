package accounts_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	email    = "ops@example.com"
	password = "the right password"
)

func addUser(h *harness.Harness, team, password string) {
	h.Team(team, "chab-pro")
	h.Admin.Put("/admin/teams/"+team+"/users/ops", object{"email": email, "role": "admin", "password": password}).OK()
}

func TestALockedAddressDoesNotStopAUserWhoIsSignedIn(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	addUser(h, "acme", password)
	sessions := hookwharfv1.NewSessionServiceClient(h.Conn)
	session, err := sessions.SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: email, Password: password})
	require.NoError(t, err)
	for range 11 {
		_, err = sessions.SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: email, Password: "a wrong guess"})
	}
	require.Equal(t, codes.ResourceExhausted, status.Code(err))

	confirm := func(password string) codes.Code {
		_, err := sessions.ConfirmPassword(h.Context(session.GetToken()), &hookwharfv1.ConfirmPasswordRequest{Password: password})
		return status.Code(err)
	}
	require.Equal(t, codes.OK, confirm(password))
	for range 10 {
		require.Equal(t, codes.InvalidArgument, confirm("a wrong guess"))
	}
	require.Equal(t, codes.ResourceExhausted, confirm(password), "confirming has a limit of its own")
}

func TestAPasswordThatIsRightInOneTeamIsStillAGuessInAnother(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	addUser(h, "acme", password)
	addUser(h, "other", "another password")
	signIn := func(team string) codes.Code {
		_, err := hookwharfv1.NewSessionServiceClient(h.Conn).
			SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: email, Password: password, TeamId: team})
		return status.Code(err)
	}
	for range 10 {
		require.Equal(t, codes.OK, signIn("acme"))
		require.Equal(t, codes.OK, signIn(""))
	}
	require.Equal(t, codes.ResourceExhausted, signIn(""))
}
