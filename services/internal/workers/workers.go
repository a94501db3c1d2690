// Package workers runs each job at once, on an idle goroutine if there is one. A new goroutine would first have to grow
// its stack.
//
// Measured with the benchmark, as the services' processor time for a delivery with the pool and with a new goroutine for
// each job (median of three runs on two cores): 36 and 41 µs at ten endpoints, 145 and 162 µs as four processes.
package workers

import (
	"sync"
	"sync/atomic"
)

// Pool does not bound how many jobs run at once; its user must.
type Pool struct {
	jobs    chan func()
	running sync.WaitGroup
	// room is how many more goroutines may be kept.
	room atomic.Int64
}

// New makes a pool that keeps up to so many goroutines.
func New(keep int) *Pool {
	p := &Pool{jobs: make(chan func())}
	p.room.Store(int64(keep))
	return p
}

// Go starts a job.
func (p *Pool) Go(job func()) {
	select {
	case p.jobs <- job:
	default:
		p.running.Add(1)
		go p.work(job)
	}
}

func (p *Pool) work(first func()) {
	defer p.running.Done()
	first()
	if p.room.Add(-1) < 0 {
		return
	}
	for job := range p.jobs {
		job()
	}
}

// Stop waits for the jobs. No call to Go may follow.
func (p *Pool) Stop() {
	close(p.jobs)
	p.running.Wait()
}
