package http

import (
	"sync/atomic"
	"time"
)

// uploadStallTimeout is how long an upload may make no progress once a 2xx response has arrived.
const uploadStallTimeout = 2 * time.Second

// upload tracks a request body that another goroutine writes while the response is read.
type upload struct {
	progress atomic.Int64
	done     chan struct{}
}

func newUpload() *upload { return &upload{done: make(chan struct{})} }

// waitWhileProgressing lets the upload finish after a 2xx response: a receiver may respond first and read the body later.
// The writer enforces the request's deadline.
func (u *upload) waitWhileProgressing() {
	for previous := int64(-1); !u.isDone() && u.progress.Load() != previous; {
		previous = u.progress.Load()
		select {
		case <-u.done:
		case <-time.After(uploadStallTimeout):
		}
	}
}

func (u *upload) isDone() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}
