package endpoints

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
)

type stubResolver map[string]string

func (r stubResolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(r[host])}, nil
}

var teamViewer = access.Viewer{Caller: &auth.Caller{TeamID: 100}}

func TestCheckURLs_GuardsTokenURL(t *testing.T) {
	resolver := stubResolver{"public.test": "93.184.216.34", "private.test": "10.0.0.1"}
	service := &Service{teamGuard: egress.New(nil, egress.TeamSetting, resolver)}
	for tokenURL, expected := range map[string]string{
		"\u00a0https://public.test/token\n": "",
		"https://private.test/token":        "auth.token_url is refused",
		"http://public.test/token":          "auth.token_url must be HTTPS",
	} {
		change, err := newEdit(teamViewer, &hookwharfv1.UpdateEndpointRequest{Auth: &hookwharfv1.EndpointAuth{TokenUrl: &tokenURL}})
		require.NoError(t, err)
		if err = service.checkURLs(t.Context(), change); expected == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, expected)
		}
	}
}

func TestNormalizeURLs_MovesUserinfoAndKeepsRest(t *testing.T) {
	for input, expected := range map[string][3]string{
		"\thttps://user:p%40ss:word@a.test:8443/x%2fy/é?q=a@b\n": {"https://a.test:8443/x%2fy/é?q=a@b", "user", "p@ss:word"},
		"https://ann@example.com:pw@a.test":                      {"https://a.test", "ann@example.com", "pw"},
		"https://key@a.test?to=b@c":                              {"https://a.test?to=b@c", "key", ""},
		"https://ann:p^ä|{s}@a.test/x":                           {"https://a.test/x", "ann", "p^ä|{s}"},
		"https://@a.test":                                        {"https://a.test", "", ""},
		"https://a.test/@ann":                                    {"https://a.test/@ann", "", ""},
	} {
		change, err := newEdit(teamViewer, &hookwharfv1.UpdateEndpointRequest{Url: input})
		require.NoError(t, err)
		require.Equal(t, expected, [3]string{change.GetUrl(), change.GetAuth().GetUsername(), change.GetAuth().GetPassword()})
		require.Equal(t, expected[1] != "", change.mask.Has("auth"))
	}
}
