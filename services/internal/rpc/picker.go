package rpc

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
)

const (
	balancerName = "hookwharf_routing"
	// A replica that has answered none of its open emits for this long gets no more until it does. A frozen replica's
	// connection stays ready until the keepalive fails, which is long after its shards have moved.
	stallTimeout = time.Second
)

func init() { balancer.Register(base.NewBalancerBuilder(balancerName, pickerBuilder{}, base.Config{})) }

type pickerBuilder struct{}

func (pickerBuilder) Build(info base.PickerBuildInfo) balancer.Picker {
	if len(info.ReadySCs) == 0 {
		return base.NewErrPicker(balancer.ErrNoSubConnAvailable)
	}
	p := &picker{}
	p.pickCount.Store(rand.Uint32()) //nolint:gosec // spreads the gateways' first calls
	for conn, details := range info.ReadySCs {
		p.replicas = append(p.replicas, &readyReplica{conn: conn, address: details.Address.Addr})
	}
	return p
}

// picker sends a call to the replica that its route names if that is ready, and otherwise round robin. It chooses
// before the call is sent, so it never repeats one.
type picker struct {
	replicas  []*readyReplica
	pickCount atomic.Uint32
}

type readyReplica struct {
	conn    balancer.SubConn
	address string

	// openCalls counts routed calls. lastProgress is when one last ended with a response, or the first was opened.
	openCalls    atomic.Int64
	lastProgress atomic.Pointer[time.Time]
}

func (r *readyReplica) isStalled() bool {
	lastProgress := r.lastProgress.Load()
	return r.openCalls.Load() > 0 && lastProgress != nil && time.Since(*lastProgress) > stallTimeout
}

func (p *picker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	preferred, isRouted := info.Ctx.Value(routeKey{}).(route)
	replica := p.selectReplica(preferred.holder)
	if !isRouted {
		return balancer.PickResult{SubConn: replica.conn}, nil
	}
	if replica.openCalls.Add(1) == 1 {
		replica.lastProgress.Store(new(time.Now()))
	}
	return balancer.PickResult{SubConn: replica.conn, Done: func(done balancer.DoneInfo) {
		if done.BytesReceived {
			replica.lastProgress.Store(new(time.Now()))
		}
		replica.openCalls.Add(-1)
		preferred.router.recordHeldShards(&replica.address, done.Trailer)
	}}, nil
}

func (p *picker) selectReplica(holder string) (selected *readyReplica) {
	for _, replica := range p.replicas {
		if replica.address == holder && !replica.isStalled() {
			return replica
		}
	}
	for range p.replicas {
		if selected = p.replicas[p.pickCount.Add(1)%uint32(len(p.replicas))]; !selected.isStalled() {
			break
		}
	}
	return selected
}
