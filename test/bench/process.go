package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	// clockTick is the unit of the times in /proc/<pid>/stat.
	clockTick            = 10 * time.Millisecond
	memorySampleInterval = 100 * time.Millisecond
)

// readProcessorTime returns the processor time of the processes and of their descendants, running or terminated.
func readProcessorTime(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		for _, member := range append(listDescendants(pid), pid) {
			total += readProcessClock(member) + readTerminatedChildrenTime(member)
		}
	}
	return total
}

// readProcessClock reads the clock that clock_getcpuclockid(3) returns. It has nanosecond resolution, whereas
// /proc/<pid>/stat would round each PostgreSQL backend to clockTick. It returns 0 for a terminated process.
func readProcessClock(pid int) time.Duration {
	const cpuClockSched = 2
	var value unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|cpuClockSched), &value) != nil {
		return 0
	}
	return time.Duration(value.Nano())
}

func readTerminatedChildrenTime(pid int) (total time.Duration) {
	const cutimeIndex, cstimeIndex = 13, 14 // counted from the field after the command name
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[cutimeIndex : cstimeIndex+1] {
		ticks, _ := strconv.Atoi(field)
		total += time.Duration(ticks) * clockTick
	}
	return total
}

// listDescendants reads the children of every thread, because a Go program forks from any thread.
func listDescendants(pid int) (pids []int) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, path := range paths {
		children, _ := os.ReadFile(path)
		for field := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(field)
			pids = append(append(pids, child), listDescendants(child)...)
		}
	}
	return pids
}

// readStatusMiB returns the sum of a field of /proc/<pid>/status, such as VmRSS, over the processes.
func readStatusMiB(field string, pids ...int) (total float64) {
	for _, pid := range pids {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, value, _ := strings.Cut(string(status), field+":")
		var kibibytes float64
		_, _ = fmt.Sscan(value, &kibibytes)
		total += kibibytes / 1024
	}
	return total
}

// memoryMonitor tracks the peak memory of processes: the peak resident size of each, plus the largest sampled sum of its
// descendants' anonymous memory. Their file-backed pages are those of the parent's binary, and are counted once.
type memoryMonitor struct {
	pids []int

	mutex                     sync.Mutex
	ownPeaks, descendantPeaks []float64
}

// startMemoryMonitor samples until the scope ends.
func startMemoryMonitor(t *harness.Scope, pids []int) *memoryMonitor {
	m := &memoryMonitor{pids: pids, ownPeaks: make([]float64, len(pids)), descendantPeaks: make([]float64, len(pids))}
	startBackground(t, func(ctx context.Context) {
		for sleep(ctx, memorySampleInterval) {
			m.getPeaks()
		}
	})
	return m
}

// getPeaks takes a sample, and returns the peak of each process in MiB, in the order of pids.
func (m *memoryMonitor) getPeaks() []float64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	peaks := slices.Clone(m.ownPeaks)
	for i, pid := range m.pids {
		m.ownPeaks[i] = max(m.ownPeaks[i], readStatusMiB("VmHWM", pid))
		m.descendantPeaks[i] = max(m.descendantPeaks[i], readStatusMiB("RssAnon", listDescendants(pid)...))
		peaks[i] = m.ownPeaks[i] + m.descendantPeaks[i]
	}
	return peaks
}
