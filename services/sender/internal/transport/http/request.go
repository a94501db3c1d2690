package http

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// framingHeaders could make one request parse as two, or route it to another host.
var framingHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade"}

// target is a parsed URL.
type target struct {
	url       string
	isTLS     bool
	authority string // the Host header
	path      string // with the query
}

// targetCache is direct-mapped by the hash of the URL. Parsing would take about 5% of a request's processor time.
var (
	targetCache     [1024]atomic.Pointer[target]
	targetCacheSeed = maphash.MakeSeed()
)

func parseTarget(url string) (*target, error) {
	entry := &targetCache[maphash.String(targetCacheSeed, url)%uint64(len(targetCache))]
	if cached := entry.Load(); cached != nil && cached.url == url {
		return cached, nil
	}
	parsed, err := egress.ParseURL(url)
	if err != nil {
		return nil, &transport.Error{Code: transport.CodeInvalidRequest, Detail: "the URL " + err.Error()}
	}
	created := &target{url: url, isTLS: parsed.Scheme == "https", authority: parsed.Host, path: extractPath(egress.TrimURL(url))}
	entry.Store(created)
	return created, nil
}

// outgoingRequest is a validated POST.
type outgoingRequest struct {
	*target

	headers   []string
	hasAccept bool
	body      []byte
	deadline  time.Time
	// tokenSecrets are the access tokens that were sent, and their parts.
	tokenSecrets []string
	// maxResponseBytes of the response body are kept.
	maxResponseBytes int
}

func newOutgoingRequest(url string, headers []string, body []byte, deadline time.Time) (outgoingRequest, error) {
	parsed, err := parseTarget(url)
	if err != nil {
		return outgoingRequest{}, err
	}
	request := outgoingRequest{target: parsed, headers: headers, body: body, deadline: deadline, maxResponseBytes: maxResultBodyBytes}
	for pair := range slices.Chunk(headers, 2) {
		if len(pair) != 2 || !isValidHeader(pair[0], pair[1]) {
			return outgoingRequest{}, &transport.Error{Code: transport.CodeInvalidRequest, Detail: "a request header has an invalid or reserved name, or an invalid value"}
		}
		request.hasAccept = request.hasAccept || isHeaderName(pair[0], "Accept")
	}
	return request, nil
}

// visitHeaders calls visit for each header but Host and Content-Length.
func (r *outgoingRequest) visitHeaders(visit func(name, value string)) {
	for index := 0; index < len(r.headers); index += 2 {
		visit(r.headers[index], r.headers[index+1])
	}
	// Some firewalls reject a request without it.
	if !r.hasAccept {
		visit("Accept", "*/*")
	}
}

func isValidHeader(name, value string) bool {
	isFraming := slices.ContainsFunc(framingHeaders, func(framing string) bool { return isHeaderName(name, framing) })
	return !isFraming && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
}

func isHeaderName(name, expected string) bool {
	return len(name) == len(expected) && strings.EqualFold(name, expected)
}

// extractPath returns the path and query as written in url. net/url would re-encode them, and can turn %2F into a slash.
func extractPath(url string) string {
	_, rest, _ := strings.Cut(url, "://")
	rest, _, _ = strings.Cut(rest, "#")
	start := strings.IndexAny(rest, "/?")
	switch {
	case start < 0:
		return "/"
	case rest[start] == '?':
		return escapeNonASCII("/" + rest[start:])
	}
	return escapeNonASCII(rest[start:])
}

func escapeNonASCII(path string) string {
	if !strings.ContainsFunc(path, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return path
	}
	var escaped []byte
	for _, b := range []byte(path) {
		if b < utf8.RuneSelf {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		}
	}
	return string(escaped)
}
