package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

// ServeIfChild serves requests and exits, if this process is a child that was started for p. Otherwise it returns
// immediately. Call it from an init function, so that it also works in every test binary that links the program.
func (p Program) ServeIfChild() {
	if len(os.Args) != 2 || os.Args[0] != childArgv0 || os.Args[1] != p.Name {
		return
	}
	if err := p.serveRequests(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serveRequests returns nil at the end of the standard input, which is also how a child outlives its parent only briefly.
func (p Program) serveRequests() error {
	os.Clearenv()
	handler := p.NewHandler()
	decoder, encoder := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)

	baselineBytes := readMappedBytes()
	// The garbage collector works to stay below softLimitBytes, so that garbage does not count against the hard limit.
	softLimitBytes, hardLimitBytes := baselineBytes+p.MemoryLimitBytes*3/4, baselineBytes+p.MemoryLimitBytes
	debug.SetMemoryLimit(int64(softLimitBytes))
	if err := applyProcessLimits(p.MemoryLimitBytes); err != nil {
		return fmt.Errorf("apply process limits: %w", err)
	}
	if err := encoder.Encode(response{CPUTime: readCPUTime()}); err != nil {
		return fmt.Errorf("write ready response: %w", err)
	}

	for {
		var received request
		if err := decoder.Decode(&received); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read request: %w", err)
		}
		quantumEnd := readCPUTime() + Quantum
		var runTask func([]byte) []byte
		for index, task := range received.Tasks {
			if err := setCPUTimer(p.CPUTimeLimit * raceSlowdown); err != nil {
				return fmt.Errorf("start CPU timer: %w", err)
			}
			if runTask == nil {
				runTask = handler(received.Input)
			}
			output := runTask(task)
			if err := setCPUTimer(0); err != nil {
				return fmt.Errorf("stop CPU timer: %w", err)
			}
			mappedBytes := readMappedBytes()
			if mappedBytes > hardLimitBytes {
				os.Exit(exitCodeMemoryLimit)
			}
			reply := response{Output: output, CPUTime: readCPUTime(), NeedsRestart: mappedBytes > softLimitBytes}
			reply.IsLast = index == len(received.Tasks)-1 || reply.CPUTime >= quantumEnd || reply.NeedsRestart
			if err := encoder.Encode(reply); err != nil {
				return fmt.Errorf("write response: %w", err)
			}
			if reply.IsLast {
				break
			}
		}
	}
}

// readCPUTime returns the user and system time of this process.
func readCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for invalid arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// readMappedBytes returns the memory that the Go runtime has mapped as writable. It never decreases.
func readMappedBytes() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
