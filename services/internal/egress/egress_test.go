package egress_test

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/egress"
)

// Every address here is data: nothing in this package dials one.

type zone map[string]string

func (z zone) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
	record, known := z[host]
	if record == "" {
		return nil, &net.DNSError{Name: host, IsNotFound: !known, IsTemporary: known}
	}
	for text := range strings.FieldsSeq(record) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func newGuard() *egress.Guard {
	return egress.New([]netip.Prefix{netip.MustParsePrefix("10.7.0.0/16"), netip.MustParsePrefix("fd07::/16")}, egress.TeamSetting, zone{
		"public.test": "93.184.216.34 2606:2800:220:1::1", "xn--bcher-kva.test": "93.184.216.34",
		"private.test": "10.0.0.1", "mixed.test": "93.184.216.34 ::ffff:10.0.0.1",
		"billing": "::ffff:10.7.0.9", "flaky.test": "",
	})
}

func TestPrivateAddressesAreKnownInEveryDisguise(t *testing.T) {
	t.Parallel()
	for text := range strings.FieldsSeq(`
		0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 169.254.0.1 172.16.0.1 172.31.255.255 192.0.0.1
		192.0.2.1 192.168.1.1 198.19.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
		:: ::1 ::ffff:10.0.0.1 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b::7f00:1 64:ff9b:1::1 2002:a00:1:: 100::1
		2001::1 2001:db8::1 fc00::1 fd00::1 fe80::1 fe80::1%eth0 64:ff9b::a00:1%eth0 fec0::1 ff02::1`) {
		require.False(t, egress.Public(netip.MustParseAddr(text)), text)
	}
	for text := range strings.FieldsSeq(`
		93.184.216.34 100.63.255.255 100.128.0.0 172.32.0.1 223.255.255.255 2606:2800:220:1::1
		::ffff:93.184.216.34 64:ff9b::5db8:d822 2002:5db8:d822::`) {
		require.True(t, egress.Public(netip.MustParseAddr(text)), text)
	}
	require.False(t, egress.Public(netip.Addr{}))
}

func TestRealURLsAreTaken(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"https://public.test", "HTTPS://public.test:8443/a%2Fb/é?x=1&y=%zz#part", "https://93.184.216.34/", "https://bücher.test/",
		"http://billing:8080/hook?v=2", "http://[fd07::1]/", "https://[64:ff9b::a07:1]/", "https://not_yet.test./", "https://flaky.test/",
	} {
		require.NoError(t, newGuard().CheckURL(t.Context(), "url", url, egress.Rules{HTTPS: true}), url)
	}
	require.NoError(t, newGuard().CheckURL(t.Context(), "url", "http://public.test/", egress.Rules{}))
}

func TestRefusalsNameTheCauseAndQuoteNoPathOrQuery(t *testing.T) {
	t.Parallel()
	for start, cause := range map[string]string{
		"https://private.test":                            egress.TeamSetting,
		"https://mixed.test":                              egress.TeamSetting,
		"https://[::ffff:10.0.0.1]":                       egress.TeamSetting,
		"https://[64:ff9b::a00:1]":                        egress.TeamSetting,
		"https://[2002:a00:1::]":                          egress.TeamSetting,
		"https://100.64.0.1":                              egress.TeamSetting,
		"https://１０.０.０.１":                                "IP address in its usual form",
		"https://2130706433":                              "IP address in its usual form",
		"https://0X7f.1":                                  "IP address in its usual form",
		"https://010.0.0.1":                               "IP address in its usual form",
		"https://[fe80::1%25eth0]":                        "IP address in its usual form",
		"https://a..test":                                 "host name",
		"http://public.test":                              "must be HTTPS",
		"http://unknown.test":                             "must be HTTPS",
		"https://u:SECRET@a.test":                         "user name or password",
		"https://@public.test":                            "user name or password",
		"https://public.test:0":                           "port",
		"https://public.test:65536":                       "port",
		"https://public.test/%zz":                         "write a literal % as %25",
		"ftp://public.test":                               `scheme "ftp"`,
		"https://public.test:http":                        "port",
		"https://a|b.test":                                "host name",
		"https://":                                        "host name",
		"public.test":                                     "absolute URL",
		"https://public.test/\x00":                        "control characters",
		"https://public.test/?a=b c":                      "spaces",
		"https://unknown.test":                            "has no address",
		"https://public.test/" + strings.Repeat("é", 100): "at most 100 characters",
	} {
		err := newGuard().CheckURL(t.Context(), "callback_url", start+"/SECRET?t=SECRET", egress.Rules{MaxLength: 100, HTTPS: true, MustResolve: true})
		var refusal *apierror.Error
		require.ErrorAs(t, err, &refusal, start)
		require.Equal(t, "callback_url", refusal.Violations[0].Field)
		require.Contains(t, refusal.Message, cause, start)
		require.NotContains(t, refusal.Message, "SECRET")
	}
}

func TestAPassingDNSFailureIsNotTheCallersFault(t *testing.T) {
	t.Parallel()
	var refusal *apierror.Error
	require.ErrorAs(t, newGuard().CheckURL(t.Context(), "url", "https://flaky.test/", egress.Rules{MustResolve: true}), &refusal)
	require.Equal(t, codes.Unavailable, refusal.Code)
}

func TestTheConfiguredDNSServerIsAsked(t *testing.T) {
	t.Parallel()
	server, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	go func() {
		for packet := make([]byte, 1500); ; {
			var message dnsmessage.Message
			n, from, err := server.ReadFrom(packet)
			if err != nil || message.Unpack(packet[:n]) != nil {
				return
			}
			message.Response, message.Authoritative = true, true
			if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{93, 184, 216, 34}},
				}}
			}
			answer, _ := message.Pack()
			_, _ = server.WriteTo(answer, from)
		}
	}()
	addrs, err := egress.New(nil, egress.TeamSetting, egress.NewResolver(server.LocalAddr().String())).Resolve(t.Context(), "hook.test.", false)
	require.NoError(t, err)
	require.Equal(t, []netip.Addr{netip.MustParseAddr("93.184.216.34")}, addrs)
}

func FuzzAParsedURLHasAPlainHost(f *testing.F) {
	for _, seed := range []string{"https://a.test:1/b?c#d", "http://[::1]", "https://bücher.test", "https://a%40b/", "https://0x7f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := egress.ParseURL(text)
		if err != nil {
			return
		}
		require.Regexp(t, `^([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d*)?$`, parsed.Host)
		require.Nil(t, parsed.User)
	})
}

func TestCheckURL_TrimsSurroundingWhiteSpace(t *testing.T) {
	t.Parallel()
	const trimmed = "https://public.test/a"
	for _, text := range []string{" " + trimmed, trimmed + "\r\n", "\ufeff\t" + trimmed + "\u00a0\u200b"} {
		require.Equal(t, trimmed, egress.TrimURL(text))
		require.NoError(t, newGuard().CheckURL(t.Context(), "url", text, egress.Rules{MaxLength: len(trimmed)}))
	}
}

func TestSplitUserinfo_KeepsTheRestUnchanged(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]struct {
		url  string
		user *url.Userinfo
	}{
		"\thttps://ann:p%40s+s:x@a.test/%2f?b=c@d\n": {"https://a.test/%2f?b=c@d", url.UserPassword("ann", "p@s+s:x")},
		"https://ann@example.com:p@ss@a.test":        {"https://a.test", url.UserPassword("ann@example.com", "p@ss")},
		"https://token@a.test":                       {"https://a.test", url.UserPassword("token", "")},
		"https://@a.test":                            {"https://a.test", nil},
		"https://a.test/@ann":                        {"https://a.test/@ann", nil},
		"ann@a.test":                                 {"ann@a.test", nil},
	} {
		withoutUserinfo, user, err := egress.SplitUserinfo(text)
		require.NoError(t, err)
		require.Equal(t, expected.url, withoutUserinfo)
		require.Equal(t, expected.user, user)
	}
	_, _, err := egress.SplitUserinfo("https://ann:100%@a.test")
	require.ErrorContains(t, err, "%25")
}

func TestGuard_DenyListOverridesPublicAndAllowedAddresses(t *testing.T) {
	t.Parallel()
	guard := newGuard().WithDenyList([]netip.Prefix{netip.MustParsePrefix("93.184.216.0/24"), netip.MustParsePrefix("10.7.0.0/24")})
	for _, host := range []string{"public.test", "billing", "[64:ff9b::5db8:d822]", "[::ffff:93.184.216.34]"} {
		require.ErrorContains(t, guard.CheckURL(t.Context(), "url", "https://"+host, egress.Rules{}), egress.DenySetting, host)
	}
	for _, host := range []string{"93.184.217.1", "10.7.1.1"} {
		require.NoError(t, guard.CheckURL(t.Context(), "url", "https://"+host, egress.Rules{}), host)
	}
}

func TestParseURL_ExplainsDelimiterInPassword(t *testing.T) {
	t.Parallel()
	for _, delimiter := range []string{"/", "?", "#"} {
		_, err := egress.ParseURL("https://ann:marker" + delimiter + "x@a.test/")
		require.ErrorContains(t, err, "in a password, write / as %2F")
		require.NotContains(t, err.Error(), "marker")
	}
}
