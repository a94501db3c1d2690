package egress_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/hookwharf/hookwharf/services/internal/egress"
)

func TestResolver_ErrorsNameTheConfiguredServer(t *testing.T) {
	t.Parallel()
	server, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	go func() {
		for packet := make([]byte, 1500); ; {
			var message dnsmessage.Message
			length, client, err := server.ReadFrom(packet)
			if err != nil || message.Unpack(packet[:length]) != nil {
				return
			}
			message.Response, message.RCode = true, dnsmessage.RCodeServerFailure
			response, _ := message.Pack()
			_, _ = server.WriteTo(response, client)
		}
	}()
	address := server.LocalAddr().String()
	guard := egress.New(nil, egress.TeamSetting, egress.NewResolver(address))
	_, err = guard.Resolve(t.Context(), "hook.test.", false)
	require.ErrorContains(t, err, "lookup hook.test. on "+address)
	require.ErrorContains(t, guard.CheckResolver(t.Context()), "lookup . on "+address)
}
