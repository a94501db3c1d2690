package harness

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"
)

// Scope stands in for a test in a program, such as the benchmarks.
type Scope struct {
	failed atomic.Bool

	mutex    sync.Mutex
	cleanups []func()
}

// Main runs a program's body and exits, with status 1 if it failed or was interrupted. Its cleanups run either way.
func Main(body func(*Scope)) {
	s, ended := &Scope{}, make(chan os.Signal, 1)
	signal.Notify(ended, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer func() { ended <- nil }()
		body(s)
	}()
	interrupted := <-ended != nil
	s.clean()
	if interrupted || s.Failed() {
		os.Exit(1)
	}
}

// Run runs body in a scope of its own, and reports whether it passed. Its failure is s's too, but does not end s.
func (s *Scope) Run(body func(*Scope)) bool {
	inner := &Scope{}
	apart(func() { body(inner) })
	inner.clean()
	if inner.Failed() {
		s.failed.Store(true)
	}
	return !inner.Failed()
}

// apart confines FailNow to f.
func apart(f func()) {
	var running sync.WaitGroup
	running.Go(f)
	running.Wait()
}

func (s *Scope) clean() {
	s.mutex.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mutex.Unlock()
	for i := len(cleanups) - 1; i >= 0; i-- {
		apart(cleanups[i])
	}
}

// Cleanup runs f when the scope ends, before those that were added earlier.
func (s *Scope) Cleanup(f func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.cleanups = append(s.cleanups, f)
}

// TempDir makes a directory that goes with the scope.
func (s *Scope) TempDir() string {
	dir, err := os.MkdirTemp("", "hookwharf-")
	require.NoError(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Logf writes a line to standard error.
func (s *Scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// Errorf logs, and marks the scope as failed.
func (s *Scope) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

// FailNow marks the scope as failed, and ends the calling goroutine.
func (s *Scope) FailNow() {
	s.failed.Store(true)
	runtime.Goexit()
}

func (s *Scope) Failed() bool { return s.failed.Load() }
func (s *Scope) Helper()      {}
