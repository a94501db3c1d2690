package sandbox

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/stage"
)

const (
	idleTimeout       = 30 * time.Second
	idleCheckInterval = 5 * time.Second
	// maxTasksPerRequest bounds what is sent again when a request ends after its first tasks.
	maxTasksPerRequest = 128
	// maxInProcessCharge caps the wall-clock time that RunInProcess charges, which includes time spent descheduled.
	maxInProcessCharge = 4 * Quantum
)

// Pool runs the tasks of one Program in at most slotCount child processes. It starts them on demand and stops them
// after idleTimeout. Its methods are safe for concurrent use.
type Pool struct {
	program   Program
	logger    *slog.Logger
	metrics   poolMetrics
	scheduler *scheduler
	workers   [slotCount]worker
}

// worker is the child process, if any, of one scheduler slot.
type worker struct {
	mutex      sync.Mutex
	process    *process
	lastUsedAt time.Time
	isStopped  bool
}

// NewPool returns a Pool. It starts no process.
func NewPool(program Program, logger *slog.Logger) *Pool {
	return &Pool{program: program, logger: logger, metrics: newPoolMetrics(program.Name), scheduler: newScheduler()}
}

// Run stops idle children until ctx ends. It then waits for the running tasks and stops every child.
func (p *Pool) Run(ctx context.Context) error {
	p.metrics.createSeries()
	stage.Run(ctx, p.logger, p.program.Name+"-sandbox", nil, func(context.Context) (time.Duration, error) {
		p.stopIdleProcesses(time.Now())
		return idleCheckInterval, nil
	})
	for slot := range p.workers {
		w := &p.workers[slot]
		w.mutex.Lock()
		w.isStopped = true
		if w.process != nil {
			p.removeProcess(w, exitReasonIdle)
		}
		w.mutex.Unlock()
	}
	return nil
}

// Execute runs each task on input, in as many of the team's turns as that takes, and returns one Result for each.
// An error is a local fault or the error of ctx, never the task's; the results of the tasks that had finished are
// returned with it. A turn that has started is not cancelled.
func (p *Pool) Execute(ctx context.Context, teamID int64, input []byte, tasks [][]byte) ([]Result, error) {
	results := make([]Result, 0, len(tasks))
	for len(results) < len(tasks) {
		remaining := tasks[len(results):]
		message := request{Input: input, Tasks: remaining[:min(len(remaining), maxTasksPerRequest)]}
		err := p.runTurn(ctx, teamID, func(slot int) (cpuTime time.Duration, err error) {
			results, cpuTime, err = p.sendRequest(&p.workers[slot], message, results)
			return cpuTime, err
		})
		if err != nil {
			if ctx.Err() == nil {
				p.logger.WarnContext(ctx, "sandbox request failed", "program", p.program.Name, "error", err)
			}
			return results, fmt.Errorf("%s sandbox: %w", p.program.Name, err)
		}
	}
	return results, nil
}

// RunInProcess calls work in the calling goroutine during one of the team's turns, and charges its duration to the
// team. Nothing interrupts it, so the caller must have proved that it takes no more than a few times Quantum.
func (p *Pool) RunInProcess(ctx context.Context, teamID int64, work func()) error {
	return p.runTurn(ctx, teamID, func(int) (time.Duration, error) {
		startedAt := time.Now()
		work()
		return min(time.Since(startedAt), maxInProcessCharge), nil
	})
}

func (p *Pool) runTurn(ctx context.Context, teamID int64, work func(slot int) (time.Duration, error)) error {
	requestedAt := time.Now()
	slot, err := p.scheduler.acquireSlot(ctx, teamID)
	if err != nil {
		return err
	}
	waitTime, cpuTime := time.Since(requestedAt), time.Duration(0)
	defer func() {
		p.scheduler.releaseSlot(slot, cpuTime)
		p.metrics.recordTurn(waitTime, cpuTime)
	}()
	cpuTime, err = work(slot)
	return err
}

// sendRequest appends the results of one turn to results, and returns the CPU time to charge. The team that ends a
// child pays for the start of the next one.
func (p *Pool) sendRequest(w *worker, message request, results []Result) ([]Result, time.Duration, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := p.ensureProcess(w); err != nil {
		return results, Quantum, err
	}
	defer func() { w.lastUsedAt = time.Now() }()
	child, initialCPUTime := w.process, w.process.cpuTime
	if err := child.writeRequest(message); err != nil {
		p.removeProcess(w, exitReasonLost)
		return results, Quantum, child.describeFailure(err)
	}
	for {
		reply, err := child.readResponse()
		if err != nil {
			child.stop()
			cpuTime := child.cpuTime - initialCPUTime + child.startupCPUTime
			limit := child.findExceededLimit()
			if limit == "" {
				p.removeProcess(w, exitReasonLost)
				return results, cpuTime, child.describeFailure(err)
			}
			p.removeProcess(w, string(limit))
			return append(results, Result{ExceededLimit: limit}), cpuTime, nil
		}
		results = append(results, Result{Output: reply.Output})
		if reply.NeedsRestart {
			p.removeProcess(w, exitReasonRecycled)
			return results, child.cpuTime - initialCPUTime + child.startupCPUTime, nil
		}
		if reply.IsLast {
			return results, child.cpuTime - initialCPUTime, nil
		}
	}
}

func (p *Pool) ensureProcess(w *worker) (err error) {
	if w.isStopped {
		return ErrStopped
	}
	if w.process != nil && w.process.hasExited() {
		p.removeProcess(w, exitReasonLost)
	}
	if w.process != nil {
		return nil
	}
	if w.process, err = startProcess(p.program.Name); err != nil {
		p.metrics.recordExit(exitReasonStartFailed)
		return fmt.Errorf("start child process: %w", err)
	}
	p.metrics.addProcesses(1)
	return nil
}

func (p *Pool) removeProcess(w *worker, exitReason string) {
	w.process.stop()
	w.process = nil
	p.metrics.addProcesses(-1)
	p.metrics.recordExit(exitReason)
}

func (p *Pool) stopIdleProcesses(now time.Time) {
	for slot := range p.workers {
		w := &p.workers[slot]
		if !w.mutex.TryLock() {
			continue
		}
		if w.process != nil && now.Sub(w.lastUsedAt) >= idleTimeout {
			p.removeProcess(w, exitReasonIdle)
		}
		w.mutex.Unlock()
	}
}
