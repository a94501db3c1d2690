package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

// A URL's path is masked in responses from minSensitivePath bytes on, and each of its segments from
// minSensitiveSegment on. Shorter ones, such as /webhooks, are common words, and help to diagnose a 404.
const (
	minSensitivePath    = 10
	minSensitiveSegment = 16
)

var endpointsByID = readStatement("EndpointsByID")

type endpointRow struct {
	ID             int64
	Revision       int
	BlockedBelow   int
	Deleted        bool
	FailingSince   *time.Time
	Headers        []byte
	SealedSettings []byte
	Team           string
	Versions       []int
	Secrets        [][]byte
	Expiries       []*time.Time
}

// ReadEndpoints returns those of the endpoints that exist, at their current revisions, by id. An endpoint that this
// process cannot use has its Err set.
func ReadEndpoints(ctx context.Context, db postgres.Querier, ring *keyring.Ring, profiles profile.Set, ids []int64) (map[int64]*delivery.Endpoint, error) {
	rows, err := postgres.All[endpointRow](ctx, db, endpointsByID, ids)
	if err != nil {
		return nil, fmt.Errorf("read endpoints: %w", err)
	}
	keys, rowsByID := make([]Key, len(rows)), make(map[int64]*endpointRow, len(rows))
	for i, row := range rows {
		keys[i], rowsByID[row.ID] = Key{Endpoint: row.ID, Revision: row.Revision}, &rows[i]
	}
	revisions, err := Revisions(ctx, db, ring, profiles, keys...)
	if err != nil {
		return nil, err
	}
	endpoints := make(map[int64]*delivery.Endpoint, len(revisions))
	for _, revision := range revisions {
		row := rowsByID[revision.EndpointID]
		endpoint := &delivery.Endpoint{Revision: revision, Team: row.Team, BlockedBelow: row.BlockedBelow, Deleted: row.Deleted, FailingSince: row.FailingSince}
		if endpoint.Err = revision.Err; endpoint.Err == nil && !isPrerendered(profiles, revision.Profile) {
			endpoint.Err = decryptEndpoint(ring, row, endpoint)
		}
		endpoints[revision.EndpointID] = endpoint
	}
	return endpoints, nil
}

func decryptEndpoint(ring *keyring.Ring, row *endpointRow, endpoint *delivery.Endpoint) error {
	for i, version := range row.Versions {
		plain, err := ring.Open(keyring.SecretLabel(row.ID, version), row.Secrets[i])
		if err != nil {
			return err
		}
		secret := delivery.Secret{Version: version, Value: string(plain)}
		endpoint.Secrets = append(endpoint.Secrets, delivery.StoredSecret{Secret: secret, ExpiresAt: row.Expiries[i]})
		endpoint.SensitiveValues = append(endpoint.SensitiveValues, secret.Value)
	}
	headers, err := DecryptHeaders(ring, row.ID, row.Headers)
	if err = cmp.Or(err, DecryptSettings(ring, endpoint.Revision, row.SealedSettings)); err != nil {
		return err
	}
	sensitive := appendSensitiveURLParts(endpoint.SensitiveValues, endpoint.URL)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		endpoint.Headers, sensitive = append(endpoint.Headers, name, headers[name]), append(sensitive, headers[name])
	}
	switch auth := endpoint.Settings.Auth; {
	case auth == nil:
	case auth.Type == delivery.AuthBasic:
		endpoint.Headers = append(endpoint.Headers, delivery.AuthorizationHeader, "Basic "+auth.EncodeBasic())
		// Without a password, the user name is the credential.
		sensitive = append(sensitive, auth.EncodeBasic(), cmp.Or(auth.GetPassword(), auth.Username))
	default:
		sensitive = appendSensitiveURLParts(append(sensitive, auth.ClientSecret), auth.TokenURL)
	}
	if custom := endpoint.Settings.CustomSignature; custom != nil {
		sensitive = append(sensitive, custom.Secret)
	}
	endpoint.SensitiveValues = sensitive
	return nil
}

// appendSensitiveURLParts appends the parts of a URL that can be a credential, since a receiver may echo them.
func appendSensitiveURLParts(sensitive []string, text string) []string {
	parsed, err := url.Parse(text)
	if err != nil {
		return sensitive
	}
	if parsed.RawQuery != "" {
		sensitive = append(sensitive, parsed.RawQuery)
	}
	for _, path := range slices.Compact([]string{parsed.EscapedPath(), parsed.Path}) {
		if len(path) >= minSensitivePath {
			sensitive = append(sensitive, path)
		}
		for segment := range strings.SplitSeq(path, "/") {
			if len(segment) >= minSensitiveSegment {
				sensitive = append(sensitive, segment)
			}
		}
	}
	return sensitive
}

// NewDestination returns what a sender needs to reach an endpoint under revision, which is endpoint.Revision except
// for a prerendered request. The caller sets Egress.
func NewDestination(endpoint *delivery.Endpoint, revision *delivery.Revision) *api.Destination {
	destination := &api.Destination{
		Type: revision.DestinationType, Url: revision.URL, EndpointId: revision.EndpointID, Revision: int32(revision.Number),
	}
	if auth := endpoint.Settings.Auth; auth != nil && auth.Type == delivery.AuthOAuth2 {
		destination.Oauth2 = &api.OAuth2{
			TokenUrl: auth.TokenURL, ClientId: auth.ClientID, ClientSecret: auth.ClientSecret, Scopes: auth.Scopes, Audience: auth.Audience,
		}
	}
	if tls := endpoint.Settings.TLS; tls != nil {
		destination.Tls = &api.TLS{ClientCertificate: tls.ClientCertificate, ClientKey: tls.ClientKey, CaCertificate: tls.CACertificate}
	}
	return destination
}
