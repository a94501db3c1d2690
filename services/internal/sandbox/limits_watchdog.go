//go:build !linux || race

package sandbox

import (
	"os"
	"sync"
	"time"
)

// macOS does not enforce RLIMIT_DATA, and the race detector's shadow memory would count against it. In these builds a
// timer in the child checks both limits while a task runs.
const watchdogInterval = time.Millisecond

var watchdog struct {
	mutex          sync.Mutex
	timer          *time.Timer
	maxMappedBytes uint64
	// maxCPUTime is 0 between tasks.
	maxCPUTime time.Duration
}

func applyProcessLimits(memoryLimitBytes uint64) error {
	watchdog.mutex.Lock()
	defer watchdog.mutex.Unlock()
	watchdog.maxMappedBytes = readMappedBytes() + memoryLimitBytes
	watchdog.timer = time.AfterFunc(watchdogInterval, checkLimits)
	return nil
}

// setCPUTimer ends the process after limit more CPU time. A limit of 0 stops the timer.
func setCPUTimer(limit time.Duration) error {
	watchdog.mutex.Lock()
	defer watchdog.mutex.Unlock()
	watchdog.maxCPUTime = 0
	if limit > 0 {
		watchdog.maxCPUTime = readCPUTime() + limit
		watchdog.timer.Reset(watchdogInterval)
	}
	return nil
}

func checkLimits() {
	watchdog.mutex.Lock()
	defer watchdog.mutex.Unlock()
	switch {
	case watchdog.maxCPUTime == 0:
	case readMappedBytes() > watchdog.maxMappedBytes:
		os.Exit(exitCodeMemoryLimit)
	case readCPUTime() > watchdog.maxCPUTime:
		os.Exit(exitCodeCPUTimeLimit)
	default:
		watchdog.timer.Reset(watchdogInterval)
	}
}
