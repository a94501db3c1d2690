package main

import (
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// Longer than a lease: the standard profile's timeout of 15 seconds, and 10 of grace.
const pastLease = 27 * time.Second

// fault chooses a victim. Its strike returns when the damage is undone.
type fault struct {
	name   string
	choose func(*cluster, *rand.Rand) (victim string, strike func())
}

// deck is shuffled and dealt, again and again. Its last card lasts as long as a whole deal, so it is in every third
// one only: faults should also meet a cluster that is in full flow.
var deck = []fault{
	kill(harness.Materializer), kill(harness.Materializer), kill(harness.Sender), kill(harness.Sender),
	kill(harness.Gateway), kill(harness.Registration),
	freeze("SIGSTOP for 2 s", 2*time.Second, harness.Materializer, harness.Sender),
	freeze("SIGSTOP for 2 s", 2*time.Second, harness.Gateway, harness.Registration),
	cut, cut, cut, cut, slow, slow, slow, stall, stall,
	onDatabase("PostgreSQL crash and recovery", (*database).crash),
	onDatabase("promotion of the synchronous standby", (*database).failOver),
	freeze("SIGSTOP past the lease", pastLease, harness.Materializer, harness.Sender),
}

var (
	cut  = onLink("cut connections", func(l link, _ time.Duration) { l.Cut() })
	slow = onLink("slow connections", func(l link, lasting time.Duration) {
		defer l.Slow(20 * time.Millisecond)()
		time.Sleep(lasting)
	})
	stall = onLink("stalled connections", func(l link, lasting time.Duration) {
		defer l.Stall()()
		time.Sleep(lasting)
	})
)

// inject starts a fault at each interval, and returns once all have healed: with their counts by name, and how many
// came in an interval in which the receiver got requests. A fault whose victim is still in another waits its turn.
func inject(c *cluster, record *recorder) (counts map[string]int, inFlow int) {
	random, counts := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
	var (
		striking sync.WaitGroup
		hand     []int
		deals    int
	)
	for n := 1; n <= *faultCount && !c.t.Failed(); n++ {
		before := record.requests()
		time.Sleep(*interval)
		if record.requests() > before {
			inFlow++
		}
		if len(hand) == 0 {
			hand = random.Perm(len(deck) - min(deals%3, 1))
			deals++
		}
		f := deck[hand[0]]
		hand = hand[1:]
		victim, strike := f.choose(c, random)
		c.t.Logf("%s  fault %d: %s, %s", record.progress(), n, f.name, victim)
		counts[f.name]++
		striking.Go(strike)
	}
	striking.Wait()
	for _, p := range c.processes {
		require.True(c.t, p.Running(), "the %s at %s ended by itself", p.Role, p.URL)
	}
	return counts, inFlow
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func aWhile(random *rand.Rand) time.Duration {
	return time.Duration(100+random.IntN(1900)) * time.Millisecond
}

func onProcess(name string, roles []string, strike func(*process, time.Duration)) fault {
	return fault{name, func(c *cluster, random *rand.Rand) (string, func()) {
		p := pick(random, slices.DeleteFunc(slices.Clone(c.processes), func(p *process) bool { return !slices.Contains(roles, p.Role) }))
		lasting := aWhile(random)
		return "the " + p.Role + " at " + p.URL, func() {
			p.Lock()
			defer p.Unlock()
			require.True(c.t, p.Running(), "the %s at %s ended by itself", p.Role, p.URL)
			strike(p, lasting)
		}
	}}
}

// kill starts the process again as a supervisor would, also if it gives up on a database that is away.
func kill(role string) fault {
	return onProcess("SIGKILL", []string{role}, func(p *process, down time.Duration) {
		p.Kill()
		time.Sleep(down)
		for deadline := time.Now().Add(harness.WaitTimeout); !p.Ready() && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
			if !p.Running() {
				p.Spawn()
			}
		}
		p.AwaitReady()
	})
}

func freeze(name string, lasting time.Duration, roles ...string) fault {
	return onProcess(name, roles, func(p *process, _ time.Duration) {
		p.Signal(syscall.SIGSTOP)
		time.Sleep(lasting)
		p.Signal(syscall.SIGCONT)
	})
}

func onLink(name string, strike func(link, time.Duration)) fault {
	return fault{name, func(c *cluster, random *rand.Rand) (string, func()) {
		l, lasting := pick(random, c.links), aWhile(random)
		return l.name, func() { strike(l, lasting) }
	}}
}

func onDatabase(name string, strike func(*database)) fault {
	return fault{name, func(c *cluster, _ *rand.Rand) (string, func()) {
		return "the primary", func() {
			c.database.Lock()
			defer c.database.Unlock()
			strike(c.database)
		}
	}}
}
