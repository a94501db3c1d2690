// Package sandbox runs teams' code in child processes of the current executable, under limits of CPU time and memory
// that hold whatever the code does, and divides the CPU time fairly between teams.
//
// A package declares a Program, calls its ServeIfChild from an init function, and submits tasks through a Pool. A child
// has no environment variables and no file descriptors but its standard streams. On Linux it cannot open any.
package sandbox

import (
	"errors"
	"time"
)

// Program is the code that a child process runs, with its limits.
type Program struct {
	// Name is unique in the executable. It selects the program in the child, and labels metrics.
	Name string
	// CPUTimeLimit and MemoryLimitBytes apply to each task. The memory is in addition to what NewHandler has left.
	CPUTimeLimit     time.Duration
	MemoryLimitBytes uint64
	// NewHandler is called once in each child, before the limits apply. It should run every lazy initialization, whose
	// cost would otherwise be charged to the first task.
	NewHandler func() Handler
}

// Handler receives the input that the tasks of one request share, and returns the function that runs one of them.
// A child serves many teams in sequence, so a Handler must keep no mutable state between requests.
type Handler func(input []byte) (runTask func(task []byte) (output []byte))

// Limit names one of a Program's limits.
type Limit string

// The limits at which a task is stopped.
const (
	CPUTimeLimit Limit = "cpu_time_limit"
	MemoryLimit  Limit = "memory_limit"
)

// Result is the result of one task.
type Result struct {
	Output []byte
	// ExceededLimit is set, and Output is nil, if the task was stopped at a limit.
	ExceededLimit Limit
}

// ErrStopped is returned by a Pool whose Run has returned.
var ErrStopped = errors.New("sandbox pool is stopped")

// Quantum is the CPU time after which a team's turn starts no further task.
const Quantum = 5 * time.Millisecond

// childArgv0 is argv[0] of a child process; argv[1] is Program.Name.
const childArgv0 = "hookwharf-sandbox"

// request is the gob message on a child's standard input.
type request struct {
	Input []byte
	Tasks [][]byte
}

// response is the gob message on a child's standard output. The child sends one when it is ready, and one after each
// task, so the parent knows which task was running when a child is killed.
type response struct {
	Output []byte
	// CPUTime is the child's total since it started.
	CPUTime time.Duration
	// IsLast ends the request. The remaining tasks need another turn.
	IsLast bool
	// NeedsRestart is set if the heap has grown so near the limit that the next task could fail through no fault of its own.
	NeedsRestart bool
}

// The exit codes of a child that has detected an exceeded limit itself.
const (
	exitCodeCPUTimeLimit = 80
	exitCodeMemoryLimit  = 81
)
