package purge_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/purge"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

func TestPurger_BlocksUnleasedDeliveriesOfDisabledEndpointsForEachTeamInTurn(t *testing.T) {
	const backlogSize = 2200
	d := enginetest.NewDatabase(t)
	d.AddReplica()
	largeTeam, smallTeam := d.CreateTeam("large"), d.CreateTeam("small")
	large, small := d.CreateEndpoint(largeTeam, delivery.Settings{}), d.CreateEndpoint(smallTeam, delivery.Settings{})
	enabled := d.CreateEndpoint(smallTeam, delivery.Settings{})
	leased := d.QueueDeliveries(largeTeam, large, backlogSize, "")[0]
	d.QueueDeliveries(smallTeam, small, 2, "key")
	d.QueueDeliveries(smallTeam, enabled, 2, "")
	d.Exec("UPDATE hookwharf.queue SET leased_at = now(), lease_until = now() + interval '1 hour' WHERE event_id = $1", leased.Event.ID)
	d.Exec("UPDATE hookwharf.endpoints SET blocked_below = 2 WHERE id <> $1", enabled.EndpointID)

	var endpointIDs []int64
	var orderingKeys []string
	purger := purge.New(d.DB, enginetest.Logger, func(endpointID int64, chunk queue.BlockedChunk) {
		endpointIDs, orderingKeys = append(endpointIDs, endpointID), append(orderingKeys, chunk.OrderingKeys...)
	})
	for _, entry := range []*endpointcache.Entry{large, large, enabled, small} {
		purger.Request(entry.TeamID, entry.EndpointID)
	}
	stop := enginetest.Start(t, purger.Run)
	d.WaitForRows(backlogSize-1+2, "attempts WHERE status = 'blocked' AND error_code = 'endpoint_disabled'")
	stop()
	require.Equal(t, 3, d.CountRows("queue"))
	require.Equal(t, []string{"key"}, orderingKeys)
	require.Equal(t, large.EndpointID, endpointIDs[len(endpointIDs)-1], "the small team does not wait for the large backlog")
}
