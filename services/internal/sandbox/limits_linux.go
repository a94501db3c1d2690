//go:build !race

package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// heapArenaBytes is the unit in which the Go runtime reserves address space.
	heapArenaBytes = 64 << 20
	// spareThreadCount exceeds what the runtime uses with GOMAXPROCS=1.
	spareThreadCount = 4
)

// applyProcessLimits has the kernel refuse memory beyond memoryLimitBytes more than is mapped now, and every new file
// descriptor. It also makes the timer of setCPUTimer fatal.
func applyProcessLimits(memoryLimitBytes uint64) error {
	// Best effort: the name that ps shows, and the first choice of the kernel's out-of-memory killer.
	_ = os.WriteFile("/proc/self/comm", []byte(childArgv0), 0)
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	startSpareThreads()
	time.Sleep(time.Microsecond) // the first timer opens the runtime's epoll descriptors

	// The Go runtime handles SIGPROF. A zeroed struct sigaction restores the default action, which ends the process.
	var defaultAction [8]uint64
	const signalSetBytes = 8
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGPROF),
		uintptr(unsafe.Pointer(&defaultAction)), 0, signalSetBytes, 0, 0) //nolint:gosec // x/sys has no wrapper for rt_sigaction
	if errno != 0 {
		return fmt.Errorf("restore the default action of SIGPROF: %w", errno)
	}

	addressSpaceBytes, dataBytes, err := readMappingSizes()
	if err != nil {
		return err
	}
	// RLIMIT_DATA is tested before a mapping replaces reserved address space, as a growing Go heap does, so it lets
	// one allocation of any size through. RLIMIT_AS bounds that allocation by the size of an arena.
	arenaCount := (memoryLimitBytes + heapArenaBytes - 1) / heapArenaBytes
	for resource, limit := range map[int]uint64{
		unix.RLIMIT_DATA:   dataBytes + memoryLimitBytes,
		unix.RLIMIT_AS:     addressSpaceBytes + arenaCount*heapArenaBytes + memoryLimitBytes,
		unix.RLIMIT_NOFILE: 0,
		unix.RLIMIT_CORE:   0,
	} {
		var inherited unix.Rlimit
		if err := unix.Getrlimit(resource, &inherited); err != nil {
			return fmt.Errorf("get resource limit %d: %w", resource, err)
		}
		limit = min(limit, inherited.Max)
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
			return fmt.Errorf("set resource limit %d to %d: %w", resource, limit, err)
		}
	}
	return nil
}

// setCPUTimer has the kernel end the process after limit more CPU time. A limit of 0 stops the timer.
func setCPUTimer(limit time.Duration) error {
	_, err := unix.Setitimer(unix.ItimerProf, unix.MakeItimerval(0, limit))
	return err
}

// startSpareThreads leaves idle threads for the runtime to reuse. In a cgo build each thread maps a stack of 8 MiB,
// which would otherwise count against the limit of whichever task needed it.
func startSpareThreads() {
	var locked, finished sync.WaitGroup
	locked.Add(spareThreadCount)
	for range spareThreadCount {
		finished.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	finished.Wait()
}

// readMappingSizes returns the current usage of RLIMIT_AS and RLIMIT_DATA.
func readMappingSizes() (addressSpaceBytes, dataBytes uint64, err error) {
	content, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, 0, err
	}
	var totalPages, dataPages, ignored uint64
	if _, err := fmt.Sscan(string(content), &totalPages, &ignored, &ignored, &ignored, &ignored, &dataPages); err != nil {
		return 0, 0, fmt.Errorf("parse /proc/self/statm: %w", err)
	}
	pageBytes := uint64(os.Getpagesize())
	return totalPages * pageBytes, dataPages * pageBytes, nil
}
