package rpc

import (
	"context"
	"strconv"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

const (
	shardCount = 64
	// maxRoutedTeams takes about 10 MB. An evicted team is learned again from its next response.
	maxRoutedTeams = 50_000

	// A gateway sends routingRequestKey as metadata, and a materializer then answers with the other two as trailers.
	routingRequestKey = "hookwharf-routing"
	heldShardsKey     = "hookwharf-held-shards"
	teamShardKey      = "hookwharf-team-shard"
)

// TeamLocator returns a team's shard, if it is known, and in any case the bit mask of the shards that this replica holds.
type TeamLocator func(publicID string) (shard int, heldShards uint64, known bool)

// SetTeamLocator makes responses to a gateway's emits say where their teams are. Call it before Serve.
func (s *Server) SetTeamLocator(locate TeamLocator) { s.locateTeam = locate }

// setRoutingTrailer reports the shard of a team and the held shards, if the caller asked for them.
func (s *Server) setRoutingTrailer(ctx context.Context, team string) {
	if !s.isRoutingRequested(ctx) {
		return
	}
	shard, heldShards, known := s.locateTeam(team)
	trailer := metadata.Pairs(heldShardsKey, strconv.FormatUint(heldShards, 16))
	if known {
		trailer.Set(teamShardKey, strconv.Itoa(shard))
	}
	_ = grpc.SetTrailer(ctx, trailer) // fails only if the stream has ended
}

func (s *Server) isRoutingRequested(ctx context.Context) bool {
	return s.locateTeam != nil && len(metadata.ValueFromIncomingContext(ctx, routingRequestKey)) > 0
}

func getFirstTeam(batch *hookwharfv1.EmitBatchRequest) string {
	if len(batch.GetEvents()) == 0 {
		return ""
	}
	return batch.GetEvents()[0].GetTeamId()
}

// router learns from responses which replica holds each team's shard. That replica can start an event's deliveries in
// the emit's own transaction. Any replica accepts any emit, so a wrong or missing route costs only that shortcut.
type router struct {
	shardByTeam *lru.Cache[string, int]
	// holders has the address of each shard's holder, or nil.
	holders [shardCount]atomic.Pointer[string]
	// isEnabled is set while more than one replica is known.
	isEnabled atomic.Bool
}

func newRouter() *router {
	shardByTeam, _ := lru.New[string, int](maxRoutedTeams) // fails only for a size that is not positive
	return &router{shardByTeam: shardByTeam}
}

// findHolder returns the address of the replica that holds a team's shard, or "".
func (r *router) findHolder(team string) string {
	if !r.isEnabled.Load() {
		return ""
	}
	if shard, ok := r.shardByTeam.Get(team); ok {
		if address := r.holders[shard].Load(); address != nil {
			return *address
		}
	}
	return ""
}

func (r *router) recordShard(team string, shard int) {
	if shard >= 0 && shard < shardCount {
		r.shardByTeam.Add(team, shard)
	}
}

// recordHeldShards updates holders from the trailer of a response from address.
func (r *router) recordHeldShards(address *string, trailer metadata.MD) {
	values := trailer[heldShardsKey]
	if len(values) == 0 {
		return
	}
	heldShards, _ := strconv.ParseUint(values[0], 16, 64)
	for shard := range r.holders {
		holder := r.holders[shard].Load()
		wasHeld, isHeld := holder != nil && *holder == *address, heldShards&(1<<shard) != 0
		if isHeld && !wasHeld {
			r.holders[shard].Store(address)
		} else if wasHeld && !isHeld {
			r.holders[shard].CompareAndSwap(holder, nil)
		}
	}
}

// route is what a call's context tells the picker.
type route struct {
	router *router
	holder string
}

type routeKey struct{}

// withRoute returns a context whose call prefers the replica at holder, which may be "", and updates the router.
func (r *router) withRoute(ctx context.Context, holder string) context.Context {
	if !r.isEnabled.Load() {
		return ctx
	}
	return context.WithValue(metadata.AppendToOutgoingContext(ctx, routingRequestKey, "1"), routeKey{}, route{r, holder})
}

// interceptBatch routes a batch by its first team.
func (r *router) interceptBatch(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	batch, ok := request.(*hookwharfv1.EmitBatchRequest)
	if !ok || !r.isEnabled.Load() {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	team := getFirstTeam(batch)
	var trailer metadata.MD
	err := invoke(r.withRoute(ctx, r.findHolder(team)), method, request, reply, conn, append(options, grpc.Trailer(&trailer))...)
	if values := trailer[teamShardKey]; len(values) > 0 {
		if shard, err := strconv.Atoi(values[0]); err == nil {
			r.recordShard(team, shard)
		}
	}
	return err
}
