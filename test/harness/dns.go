package harness

import (
	"net"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

// DNS starts a name server on loopback, and has the services ask it about receivers. lookup is called for each
// question; its address counts only with dnsmessage.RCodeSuccess.
func DNS(t TB, lookup func(name string) ([4]byte, dnsmessage.RCode)) Option {
	t.Helper()
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			var message dnsmessage.Message
			size, from, err := server.ReadFrom(packet)
			if err != nil || message.Unpack(packet[:size]) != nil {
				return
			}
			question := message.Questions[0]
			address, code := lookup(strings.TrimSuffix(question.Name.String(), "."))
			message.Response, message.Authoritative, message.RCode = true, true, code
			if code == dnsmessage.RCodeSuccess && question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: address},
				}}
			}
			answer, _ := message.Pack()
			_, _ = server.WriteTo(answer, from)
		}
	}()
	return Env("HOOKWHARF_EGRESS_DNS=" + server.LocalAddr().String())
}
