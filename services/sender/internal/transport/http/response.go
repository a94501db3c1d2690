package http

import (
	"errors"
	"io"
	"sync"
	"time"
)

const (
	maxHeadBytes = 64 << 10
	// maxDrainedBytes more of a body are discarded to keep its connection. Beyond that, a new connection costs less.
	maxDrainedBytes = 64 << 10
)

// response is the bounded part of an HTTP response.
type response struct {
	status      int
	isFromNginx bool
	// headers are names and values, alternating, as received. They are not kept for a 2xx status.
	headers []string
	// body is cut at outgoingRequest.maxResponseBytes, the deadline or a read error.
	body []byte
	// idleTimeout is how long the connection may stay in the pool. With 0 it must be closed.
	idleTimeout time.Duration
}

func (r *response) isSuccess() bool { return r.status/100 == 2 }

// getHeader returns the first value of the header name, or "".
func (r *response) getHeader(name string) string {
	for index := 0; index < len(r.headers); index += 2 {
		if isHeaderName(r.headers[index], name) {
			return r.headers[index+1]
		}
	}
	return ""
}

var bodyBuffers = sync.Pool{New: func() any { return new([maxResultBodyBytes]byte) }}

// readBody returns up to maxBytes of a body, and whether it was read to its end. length is negative if unknown.
func readBody(source io.Reader, length int64, maxBytes int) (body []byte, isComplete bool) {
	buffer := bodyBuffers.Get().(*[maxResultBodyBytes]byte)
	defer bodyBuffers.Put(buffer)
	var err error
	for len(body) < maxBytes && err == nil {
		var count int
		count, err = source.Read(buffer[:min(len(buffer), maxBytes-len(body))])
		body = append(body, buffer[:count]...)
	}
	if err == nil && length < int64(maxBytes+maxDrainedBytes) {
		_, err = io.CopyN(io.Discard, source, maxDrainedBytes)
	}
	return body, errors.Is(err, io.EOF)
}
