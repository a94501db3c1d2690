package config

import (
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
)

func load(t *testing.T, role Role, args ...string) (Config, error) {
	t.Helper()
	config, command := Default(), pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags := config.Bind(command, Names(role)...)
	require.NoError(t, command.Parse(args))
	if err := flags.ReadEnvironment(); err != nil {
		return config, err
	}
	return config, config.Validate(Names(role)...)
}

func setCredentials(t *testing.T) {
	t.Helper()
	for _, name := range append(Names(All), Names(Gateway)...) {
		t.Setenv(Variable(name), "")
	}
	t.Setenv("HOOKWHARF_DATABASE_URL", "postgres://localhost/app")
	t.Setenv("HOOKWHARF_ENCRYPTION_KEYS", keyring.NewKey())
	t.Setenv("HOOKWHARF_ADMIN_KEY", auth.NewToken()+"\r\n")
}

func TestAFlagWinsOverItsVariableAndThatOverTheDefault(t *testing.T) {
	setCredentials(t)
	t.Setenv("HOOKWHARF_SENDER_SLOTS", "7")
	t.Setenv("HOOKWHARF_REQUEST_TIMEOUT", "3s")
	t.Setenv("HOOKWHARF_EGRESS_ALLOW", " 10.1.2.3/16, fd00::/8,")
	config, err := load(t, All, "--sender-slots=9")
	require.NoError(t, err)
	require.Equal(t, 9, config.SenderSlots)
	require.Equal(t, 3*time.Second, config.RequestTimeout)
	require.Equal(t, "10.1.0.0/16,fd00::/8", config.EgressAllow.String())
	require.Equal(t, Default().HTTP, config.HTTP)
}

func TestEachRoleAsksForWhatItNeeds(t *testing.T) {
	setCredentials(t)
	for role, want := range map[Role]string{
		Materializer: "HOOKWHARF_SERVICE_TOKEN", Sender: "HOOKWHARF_MATERIALIZER_TARGETS", Gateway: "HOOKWHARF_REGISTRATION_TARGETS",
	} {
		_, err := load(t, role)
		require.ErrorContains(t, err, want)
	}
	_, err := load(t, Registration)
	require.NoError(t, err)
	for _, role := range []Role{Sender, Gateway} {
		require.NotContains(t, Names(role), "database-url")
		require.NotContains(t, Names(role), "encryption-keys")
	}
}

func TestABadValueIsRefusedByNameAndASecretIsNotQuoted(t *testing.T) {
	for name, value := range map[string]string{
		"HOOKWHARF_ENCRYPTION_KEYS": "SECRET", "HOOKWHARF_ADMIN_KEY": "SECRET", "HOOKWHARF_SERVICE_TOKEN": "SECRET",
		"HOOKWHARF_EGRESS_PROXY": "socks5://user:SECRET@proxy:1080", "HOOKWHARF_EGRESS_ALLOW": "10.0.0.1",
		"HOOKWHARF_HTTP": "8080", "HOOKWHARF_SENDER_SLOTS": "0", "HOOKWHARF_DATABASE_CONNECTIONS": "many",
		"HOOKWHARF_REQUEST_TIMEOUT": "15", "HOOKWHARF_LOG_LEVEL": "loud", "HOOKWHARF_PUBLIC_URL": "hooks.example.com",
	} {
		setCredentials(t)
		t.Setenv(name, value)
		_, err := load(t, All)
		require.ErrorContains(t, err, name)
		require.NotContains(t, err.Error(), "SECRET")
	}
}
