package main

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/wire"
)

// cluster is all that a fault can strike.
type cluster struct {
	*harness.Harness
	t           *harness.Scope
	database    *database
	processes   []*process
	links       []link
	gateways    []*harness.Client
	receiverURL string
}

type process struct {
	sync.Mutex // held for the length of a fault
	*harness.Process
}

type link struct {
	*wire.Wire
	name string
}

func startCluster(t *harness.Scope, record *recorder) *cluster {
	c := &cluster{t: t, database: startDatabase(t)}
	c.Harness = harness.Prepare(t, harness.Replicas(2), harness.Database(c.database.url()))
	receiver := newWire(t, record.listen(t))
	c.receiverURL = "http://" + receiver.Addr()
	c.links = []link{{c.database.wire, "to the database"}, {receiver, "to the receiver"}}

	var materializers []string
	for _, p := range c.Processes(harness.Materializer) {
		w := newWire(t, p.GRPC)
		c.links, materializers = append(c.links, link{w, "to the materializer at " + p.URL}), append(materializers, w.Addr())
	}
	for _, p := range c.Processes("") {
		p.Env = []string{"HOOKWHARF_MATERIALIZER_TARGETS=" + strings.Join(materializers, ",")}
		c.processes = append(c.processes, &process{Process: p})
		if p.Role == harness.Gateway {
			c.gateways = append(c.gateways, harness.NewClient(t, p.URL, c.AdminKey))
		}
	}
	c.Launch()
	return c
}

func newWire(t *harness.Scope, target string) *wire.Wire {
	w, err := wire.New(target)
	require.NoError(t, err)
	t.Cleanup(w.Close)
	return w
}

// drain waits for the last delivery. When the requests have dwindled to a trickle of retries, it moves the database's
// clock. If it gives up, the checker finds what is left.
func (c *cluster) drain(record *recorder) {
	const look, trickle, step, steps = 2 * time.Second, 200, 5 * time.Minute, 30
	c.DB.Reset()
	for moved := 0; moved < steps; {
		var live bool
		require.NoError(c.t, c.DB.QueryRow(context.Background(),
			"SELECT EXISTS (SELECT FROM hookwharf.outbox) OR EXISTS (SELECT FROM hookwharf.live_deliveries)").Scan(&live))
		if !live {
			return
		}
		before := record.requests()
		time.Sleep(look)
		if record.requests()-before < trickle {
			c.t.Logf("%s  the clock moves on by %s", record.progress(), step)
			c.MoveTime(step)
			moved++
		}
	}
}
