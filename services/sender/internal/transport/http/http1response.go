package http

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

const crlf = "\r\n"

var errNotHTTP = &transport.Error{Code: transport.CodeConnectionFailed, Detail: "the response is not valid HTTP"}

// responseReader is the only buffer that a request holds while it waits for its response.
type responseReader struct {
	limited  io.LimitedReader
	buffered *bufio.Reader
}

// responseParser parses a head, which is a status line with its headers, from a copy that can be repaired.
type responseParser struct {
	head     []byte
	source   bytes.Reader
	buffered *bufio.Reader
	parsed   fasthttp.Response
}

var (
	responseReaders = sync.Pool{New: func() any { return &responseReader{buffered: bufio.NewReader(nil)} }}
	responseParsers = sync.Pool{New: func() any { return &responseParser{buffered: bufio.NewReader(nil)} }}
)

// readHTTP1Response skips interim responses. Once a final status line has arrived it returns no error, whatever follows.
// hasInput reports whether any byte arrived.
func readHTTP1Response(source io.Reader, maxBodyBytes int) (received response, hasInput bool, err error) {
	reader := responseReaders.Get().(*responseReader)
	defer func() {
		reader.limited.R = nil
		responseReaders.Put(reader)
	}()
	reader.limited = io.LimitedReader{R: source, N: maxHeadBytes}
	reader.buffered.Reset(&reader.limited)
	if _, err := reader.buffered.Peek(1); err != nil {
		return response{}, false, err
	}

	parser := responseParsers.Get().(*responseParser)
	defer parser.release()
	header := &parser.parsed.Header
	for {
		readErr := parser.readHead(reader.buffered)
		if len(parser.head) == 0 {
			return response{}, true, readErr
		}
		wasRepaired, err := parser.parseHead()
		if err != nil {
			return response{}, true, err
		}
		if status := header.StatusCode(); status >= http.StatusOK || status == http.StatusSwitchingProtocols {
			reader.limited.N = 2 * int64(maxBodyBytes+maxDrainedBytes) // allows for chunk framing
			return parser.readResponse(reader.buffered, maxBodyBytes, readErr == nil, wasRepaired), true, nil
		}
		if readErr != nil {
			return response{}, true, readErr
		}
	}
}

// readHead copies the complete lines before the next empty one to p.head, each ending in CRLF.
func (p *responseParser) readHead(reader *bufio.Reader) error {
	p.head = p.head[:0]
	for lineStart := 0; ; {
		fragment, err := reader.ReadSlice('\n')
		p.head = append(p.head, fragment...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line := bytes.TrimRight(p.head[lineStart:], crlf)
		if lineStart == 0 && len(line) >= len("HTTP/") && !bytes.HasPrefix(line, []byte("HTTP/")) {
			err = errNotHTTP
		}
		if err != nil || len(line) == 0 && lineStart > 0 {
			p.head = p.head[:lineStart]
			return err
		}
		p.head = p.head[:lineStart+len(line)]
		if len(line) > 0 {
			p.head = append(p.head, crlf...)
		}
		lineStart = len(p.head)
	}
}

// parseHead parses p.head into p.parsed. It fails only if the status line is invalid.
func (p *responseParser) parseHead() (wasRepaired bool, err error) {
	if p.tryParse(p.head) {
		return false, nil
	}
	statusLine, headerLines, _ := strings.Cut(string(p.head), crlf)
	if p.tryParse([]byte(statusLine+crlf+repairHeaders(headerLines))) || p.tryParse([]byte(statusLine+crlf)) {
		return true, nil
	}
	return false, errNotHTTP
}

func (p *responseParser) tryParse(head []byte) bool {
	p.source.Reset(append(head, crlf...))
	// fasthttp needs the whole head in the buffer.
	p.buffered = bufio.NewReaderSize(p.buffered, p.source.Len())
	p.buffered.Reset(&p.source)
	p.parsed.Header.SetNoDefaultContentType(true)
	// StatusCode returns 200 for the code 000.
	return p.parsed.Header.Read(p.buffered) == nil && p.parsed.Header.StatusCode() >= 100 && !hasZeroStatus(head)
}

func hasZeroStatus(head []byte) bool {
	_, afterVersion, _ := bytes.Cut(head, []byte(" "))
	return bytes.HasPrefix(bytes.TrimLeft(afterVersion, " "), []byte("000"))
}

// repairHeaders removes what fasthttp rejects and curl tolerates: malformed lines, and repeated or invalid framing.
func repairHeaders(lines string) string {
	var repaired strings.Builder
	var hasLength, isChunked bool
	for line := range strings.SplitSeq(lines, crlf) {
		name, value, isValid := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch strings.ToLower(name) {
		case "transfer-encoding":
			isValid = !isChunked && strings.Contains(strings.ToLower(value), "chunked")
			value, isChunked = "chunked", isChunked || isValid
		case "content-length":
			value, _, _ = strings.Cut(value, ",")
			_, err := strconv.ParseUint(value, 10, 31)
			isValid = !hasLength && err == nil
			hasLength = hasLength || isValid
		case "trailer":
			isValid = false
		}
		if isValid && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
			repaired.WriteString(name + ": " + value + crlf)
		}
	}
	return repaired.String()
}

// readResponse reads the body that follows the parsed head.
func (p *responseParser) readResponse(reader *bufio.Reader, maxBodyBytes int, isHeadComplete, wasRepaired bool) response {
	const lengthUntilClose = -2 // fasthttp's ContentLength of a response without framing
	header := &p.parsed.Header
	received := response{status: header.StatusCode()}
	received.isFromNginx = bytes.HasPrefix(header.Server(), []byte("nginx")) || bytes.HasPrefix(header.Server(), []byte("openresty"))
	if !received.isSuccess() {
		for name, value := range header.All() {
			received.headers = append(received.headers, string(name), string(value))
		}
	}
	length := header.ContentLength()
	if !isHeadComplete || received.status < http.StatusOK || wasRepaired && length == lengthUntilClose {
		return received
	}
	isComplete := length == 0 || received.status == http.StatusNoContent || received.status == http.StatusNotModified
	if !isComplete {
		p.parsed.StreamBody = true
		_ = p.parsed.ReadBody(reader, 0) // only creates the stream
		received.body, isComplete = readBody(p.parsed.BodyStream(), int64(length), maxBodyBytes)
	}
	if isComplete && !wasRepaired && !header.ConnectionClose() && reader.Buffered() == 0 {
		received.idleTimeout = getIdleTimeout(header.Peek("Keep-Alive"))
	}
	return received
}

func (p *responseParser) release() {
	p.parsed.Reset()
	responseParsers.Put(p)
}

// getIdleTimeout stays a second below the timeout of a Keep-Alive header, so that no request races the receiver's close.
func getIdleTimeout(keepAlive []byte) time.Duration {
	_, rest, hasTimeout := bytes.Cut(keepAlive, []byte("timeout="))
	if !hasTimeout {
		return maxIdleTime
	}
	digits, _, _ := bytes.Cut(rest, []byte(","))
	seconds, err := strconv.ParseInt(string(bytes.TrimSpace(digits)), 10, 16)
	if err != nil {
		return maxIdleTime
	}
	timeout := time.Duration(seconds) * time.Second
	return min(max(timeout-time.Second, timeout/2, 0), maxIdleTime)
}
