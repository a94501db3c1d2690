package http

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

const (
	// A body of up to maxInlineBodyBytes is written with its headers, in one TLS record. It fits the socket's send
	// buffer, so the write returns even if the receiver does not read.
	maxInlineBodyBytes = 15 << 10
	uploadChunkBytes   = 64 << 10
	// maxResetDelay is below the timeouts after which nginx may reset a connection whose request it has read.
	maxResetDelay = time.Second
)

type requestEncoder struct {
	header fasthttp.RequestHeader
	buffer []byte
}

var requestEncoders = sync.Pool{New: func() any { return new(requestEncoder) }}

// exchangeHTTP1 sends request on c. A receiver may respond and close without reading the body, so the response is read
// even if the write failed.
func exchangeHTTP1(c *conn, request *outgoingRequest, isReused bool) (response, error) {
	if err := c.SetDeadline(request.deadline); err != nil {
		return response{}, fmt.Errorf("%w: %w", errUnprocessed, err)
	}
	startedAt := time.Now()
	var writeErr error
	var pending *upload
	if len(request.body) <= maxInlineBodyBytes {
		writeErr = writeHTTP1Head(c, request, request.body)
	} else {
		pending = newUpload()
		go func(request outgoingRequest) {
			defer close(pending.done)
			writeErr = uploadHTTP1(c, &request, pending)
		}(*request)
	}

	received, hasInput, err := readHTTP1Response(c, request.maxResponseBytes)
	// A FIN acknowledges all that its sender has received, so the receiver closed before the request arrived.
	wasUnread := errors.Is(err, io.EOF) && c.hasUnacknowledgedBytes()
	// In general a reset proves nothing, since a server may abort after it has processed the request. nginx does not:
	// its kernel sends RST if it closes with input unread (ngx_http_keepalive_handler, at a reload), and otherwise FIN.
	// It sets SO_LINGER only with reset_timedout_connection, after a timeout or for status 444.
	if err != nil && !hasInput && !wasUnread && c.isNginx {
		wasUnread = c.isResetBefore(err, startedAt.Add(maxResetDelay), request.deadline)
	}
	c.isNginx = received.isFromNginx
	if pending != nil {
		if received.isSuccess() {
			pending.waitWhileProgressing()
		}
		if !pending.isDone() {
			transport.CloseSocket(c.Conn)
			received.idleTimeout = 0
		}
		<-pending.done
	}
	if writeErr != nil {
		received.idleTimeout = 0
	}
	if err != nil && isReused && !hasInput && !errors.Is(err, os.ErrDeadlineExceeded) && (wasUnread || writeErr != nil) {
		err = fmt.Errorf("%w: %w", errUnprocessed, err)
	}
	return received, err
}

func uploadHTTP1(writer io.Writer, request *outgoingRequest, pending *upload) error {
	if err := writeHTTP1Head(writer, request, nil); err != nil {
		return err
	}
	for chunk := range slices.Chunk(request.body, uploadChunkBytes) {
		if _, err := writer.Write(chunk); err != nil {
			return err
		}
		pending.progress.Add(int64(len(chunk)))
	}
	return nil
}

// writeHTTP1Head writes the request line, the headers and inlineBody in one call. Header names keep their case and order.
func writeHTTP1Head(writer io.Writer, request *outgoingRequest, inlineBody []byte) error {
	encoder := requestEncoders.Get().(*requestEncoder)
	defer requestEncoders.Put(encoder)
	header := &encoder.header
	header.Reset()
	header.DisableNormalizing()
	header.DisableSpecialHeader()
	header.SetMethod(http.MethodPost)
	header.SetRequestURI(request.path)
	header.Add("Host", request.authority)
	request.visitHeaders(header.Add)
	header.Add("Content-Length", strconv.Itoa(len(request.body)))
	encoder.buffer = append(header.AppendBytes(encoder.buffer[:0]), inlineBody...)
	_, err := writer.Write(encoder.buffer)
	return err
}
