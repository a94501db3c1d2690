package gateway

import (
	"context"
	"crypto/sha256"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	internalapi "github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

const (
	cachedIdentities = 10_000
	// identityTTL is how long a revoked credential can still use its share. The services authorize each call anyway.
	identityTTL = 10 * time.Second
)

// tenant is the owner of a share of the gateway: a team, or else a key with a role. The zero value stands for all
// visitors of the dashboard who are not signed in.
type tenant struct{ team, actor string }

func (t tenant) hasRole() bool { return t.actor != "" }

// actingFor returns the tenant of a request in which t names a team, or "".
func (t tenant) actingFor(team string) tenant {
	if t.hasRole() && team != "" {
		return tenant{team: team}
	}
	return t
}

// tenantCache maps Authorization headers to tenants. It holds valid credentials only.
type tenantCache struct {
	entries *lru.Cache[[sha256.Size]byte, tenantEntry]
}

type tenantEntry struct {
	tenant    tenant
	expiresAt time.Time
}

func newTenantCache() tenantCache {
	entries, _ := lru.New[[sha256.Size]byte, tenantEntry](cachedIdentities) // fails only for a size that is not positive
	return tenantCache{entries}
}

// identify returns the tenant of a credential, and asks service if that is not cached.
func (c tenantCache) identify(x *exchange, service grpc.ClientConnInterface, authorization string) (tenant, error) {
	hash := sha256.Sum256([]byte(authorization))
	if entry, ok := c.entries.Get(hash); ok && time.Now().Before(entry.expiresAt) {
		return entry.tenant, nil
	}
	identified, err := fetchTenant(x.request.Context(), service, authorization, x.id)
	if err == nil {
		c.entries.Add(hash, tenantEntry{identified, time.Now().Add(identityTTL)})
	}
	return identified, err
}

func fetchTenant(ctx context.Context, service grpc.ClientConnInterface, authorization, requestID string) (tenant, error) {
	ctx = metadata.NewOutgoingContext(ctx, metadata.Pairs(headers.Authorization, authorization, headers.RequestID, requestID))
	caller, err := internalapi.NewCallerServiceClient(service).Identify(ctx, &internalapi.IdentifyRequest{})
	if caller.GetTeam() != "" {
		return tenant{team: caller.GetTeam()}, err
	}
	return tenant{actor: caller.GetActor()}, err
}
