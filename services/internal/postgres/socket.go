package postgres

import (
	"net"
	"sync/atomic"
)

// socket is a database connection's transport. It records I/O progress for the watchdog.
type socket struct {
	net.Conn
	onClose func(*socket)

	pendingCalls   atomic.Int32
	completedCalls atomic.Uint64
	// Nothing has been read since the last write. A pending Read alone does not imply that: pgx may leave a background
	// Read on an idle connection.
	isAwaitingResponse atomic.Bool

	// Owned by the watchdog's goroutine.
	lastCompletedCalls uint64
	stalledChecks      int
	failedProbes       int
}

func (s *socket) Read(buffer []byte) (int, error) {
	s.pendingCalls.Add(1)
	n, err := s.Conn.Read(buffer)
	if n > 0 {
		s.isAwaitingResponse.Store(false)
	}
	s.completeCall()
	return n, err
}

func (s *socket) Write(buffer []byte) (int, error) {
	s.isAwaitingResponse.Store(true)
	s.pendingCalls.Add(1)
	n, err := s.Conn.Write(buffer)
	s.completeCall()
	return n, err
}

func (s *socket) completeCall() {
	s.completedCalls.Add(1)
	s.pendingCalls.Add(-1)
}

func (s *socket) Close() error {
	s.onClose(s)
	return s.Conn.Close()
}

// isStalled reports whether a request is outstanding and no call has completed since the last updateProgress.
func (s *socket) isStalled() bool {
	return s.pendingCalls.Load() > 0 && s.isAwaitingResponse.Load() && s.completedCalls.Load() == s.lastCompletedCalls
}

func (s *socket) updateProgress() {
	if s.isStalled() {
		s.stalledChecks++
		return
	}
	s.lastCompletedCalls, s.stalledChecks, s.failedProbes = s.completedCalls.Load(), 0, 0
}
