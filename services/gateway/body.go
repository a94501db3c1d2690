package gateway

import (
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

const (
	// maxBody is the largest batch, with room for JSON's names and spacing.
	maxBody = event.MaxBatchBytes + 1<<20
	// smallBody is read without a reservation. It is of the order of what the connection itself costs.
	smallBody = 16 << 10
	// A body that holds a reservation is refused when no byte of it arrives for bodyIdleTimeout.
	bodyIdleTimeout = 10 * time.Second
	// readTimeout bounds the reading of a request.
	readTimeout = 60 * time.Second
	// maxDiscarded is how much of a refused body is read for the sake of its sender.
	maxDiscarded = 64 << 20
)

var errBodyIncomplete = apierror.New(codes.InvalidArgument, restjson.ReasonMalformed, "the body did not arrive whole")

// bodyReader reads one request's body in steps, so that each step can be reserved first.
type bodyReader struct {
	writer  http.ResponseWriter
	request *http.Request

	data []byte
	// isStarted is set by the first read, which sends "100 Continue". isEnded is set at the body's end or a read error.
	isStarted, isEnded bool
	// deadline is set once reads have an idle timeout, which must not extend readTimeout.
	deadline time.Time
}

// readUpTo reads until the body ends or more than size bytes of it have been read.
func (b *bodyReader) readUpTo(size int) error {
	if b.request.ContentLength >= 0 {
		size = min(size, int(b.request.ContentLength))
	}
	b.isStarted = true
	// The extra byte is for the read that finds the end.
	b.data = append(make([]byte, 0, size+1), b.data...)
	for len(b.data) <= size {
		if !b.deadline.IsZero() {
			b.setReadDeadline(time.Now().Add(min(bodyIdleTimeout, time.Until(b.deadline))))
		}
		count, err := b.request.Body.Read(b.data[len(b.data):cap(b.data)])
		b.data = b.data[:len(b.data)+count]
		if err != nil {
			if b.isEnded = true; !errors.Is(err, io.EOF) {
				return errBodyIncomplete
			}
			break
		}
	}
	return nil
}

func (b *bodyReader) setReadDeadline(deadline time.Time) {
	_ = http.NewResponseController(b.writer).SetReadDeadline(deadline) // the server's own timeout remains if this fails
}

// readAll reads a body of at most limit bytes. It calls reserve with the total size before it reads past smallBody,
// and only once that much has arrived, so a body that is announced and not sent holds no reservation.
func (b *bodyReader) readAll(limit int, reserve func(size int) error) error {
	length := int(b.request.ContentLength)
	if encoding := b.request.Header.Get("Content-Encoding"); length != 0 && encoding != "" && encoding != "identity" {
		return apierror.New(codes.InvalidArgument, restjson.ReasonMalformed, "the body may not be compressed")
	}
	b.isEnded = length == 0
	for size := smallBody; !b.isEnded && max(length, len(b.data)) <= limit; {
		if len(b.data) > size {
			// A body of unknown length is tried as a medium one first.
			if size = limit; length > 0 {
				size = length
			} else if len(b.data) <= mediumBody {
				size = min(mediumBody, limit)
			}
			if err := reserve(size); err != nil {
				return err
			}
			if b.deadline.IsZero() {
				b.deadline = time.Now().Add(readTimeout)
			}
		}
		if err := b.readUpTo(size); err != nil {
			return err
		}
	}
	if max(length, len(b.data)) > limit {
		return apierror.TooLarge("body", "may be at most %d bytes", limit)
	}
	if !b.deadline.IsZero() {
		b.setReadDeadline(time.Time{}) // its expiry would cancel the request's context
	}
	return nil
}

// discard drops the rest of a refused body. Many clients read no response until they have written all, and would see
// a broken pipe, which they retry. One that still waits for "100 Continue" needs none of this.
func (b *bodyReader) discard() {
	r := b.request
	if b.data = nil; b.isEnded || r.ContentLength == 0 || r.ContentLength > maxDiscarded || !b.isStarted && r.Header.Get("Expect") != "" {
		return
	}
	if b.isEnded = true; !b.deadline.IsZero() {
		b.setReadDeadline(b.deadline)
	}
	_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded)
}
