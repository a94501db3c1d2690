package http

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/redact"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// CodeHTTPError is the error code of an attempt with a status other than 2xx.
const CodeHTTPError = "http_error"

// The limits of a result's fields.
const (
	maxResultBodyBytes   = 4 << 10
	maxResultHeaderBytes = 4 << 10
	maxResultHeaderCount = 64
	maxHeaderValueBytes  = 1 << 10
	maxRetryAfterBytes   = 64
	maxRedirectPathBytes = 100
)

const (
	// minSecretWordBytes is the length from which a part of a secret is masked on its own.
	minSecretWordBytes = 8
	// maxSecretWords bounds the processor time of masking. A base64 token of 8 KiB has about 200.
	maxSecretWords = 256
)

// publicHeaders are the request headers whose values are not masked when a response repeats them.
var publicHeaders = []string{"Accept", "Content-Type", "User-Agent"}

func newResult(request *outgoingRequest, received response) transport.Result {
	status := received.status
	result := transport.Result{Class: api.OutcomeClass_OUTCOME_CLASS_SUCCESS, Status: status, Body: received.body}
	// The materializer masks all other secrets in the body, but never sees an access token.
	if len(request.tokenSecrets) > 0 && len(result.Body) > 0 {
		result.Body = []byte(truncateText(redact.MaskSecrets(string(result.Body), request.tokenSecrets), maxResultBodyBytes))
	}
	switch {
	case received.isSuccess():
		return result
	case status == http.StatusTooManyRequests:
		result.Class = api.OutcomeClass_OUTCOME_CLASS_THROTTLED
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status/100 == 5:
		result.Class = api.OutcomeClass_OUTCOME_CLASS_RETRYABLE
	default:
		result.Class = api.OutcomeClass_OUTCOME_CLASS_PERMANENT
	}
	result.IsOverloaded = status == http.StatusTooManyRequests || status == http.StatusBadGateway || status == http.StatusGatewayTimeout
	result.ErrorCode = CodeHTTPError
	result.ErrorDetail = strings.TrimSpace(fmt.Sprintf("the receiver returned status %d %s", status, http.StatusText(status)))
	secrets := collectSecrets(request)
	if location := received.getHeader("Location"); status/100 == 3 && location != "" {
		result.ErrorDetail = fmt.Sprintf("redirect to %s is not followed", describeLocation(location, request, secrets))
	}
	if retryAfter := received.getHeader("Retry-After"); retryAfter != "" {
		result.RetryAfter = []byte(truncateText(redact.MaskSecrets(truncateText(retryAfter, maxHeaderValueBytes), request.tokenSecrets), maxRetryAfterBytes))
	}
	result.ResponseHeaders = redactHeaders(received.headers, secrets)
	return result
}

// collectSecrets returns the parts of request that must not be stored if the response repeats them. The sender cannot
// tell which headers are confidential, so it includes all but publicHeaders.
func collectSecrets(request *outgoingRequest) []string {
	path, query, _ := strings.Cut(request.path, "?")
	secrets := append(appendLongWords([]string{path, query}, request.path), request.tokenSecrets...)
	request.visitHeaders(func(name, value string) {
		if !slices.ContainsFunc(publicHeaders, func(public string) bool { return isHeaderName(name, public) }) {
			secrets = append(secrets, value)
		}
	})
	return secrets
}

// appendLongWords appends the parts of secret that stay the same when it is percent-encoded or escaped for JSON.
func appendLongWords(secrets []string, secret string) []string {
	for _, word := range splitWords(secret) {
		if len(word) >= minSecretWordBytes && len(secrets) < maxSecretWords {
			secrets = append(secrets, word)
		}
	}
	return secrets
}

func splitWords(text string) []string {
	if decoded, err := url.PathUnescape(text); err == nil {
		text = decoded
	}
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' })
}

// redactHeaders omits the headers that exceed the limits of a result.
func redactHeaders(headers, secrets []string) (redacted []string) {
	size := 0
	for pair := range slices.Chunk(headers[:min(len(headers), 2*maxResultHeaderCount)], 2) {
		name, value := truncateText(pair[0], maxHeaderValueBytes), truncateText(pair[1], maxHeaderValueBytes)
		rawSize := len(name) + len(value)
		if size+rawSize > maxResultHeaderBytes {
			continue
		}
		// A name may repeat a secret too.
		name, value = redact.MaskSecrets(name, secrets), redact.RedactHeader(name, value, secrets)
		name = strings.ToValidUTF8(name, "\ufffd")
		if size += max(rawSize, len(name)+len(value)); size <= maxResultHeaderBytes {
			redacted = append(redacted, name, value)
		}
	}
	return redacted
}

// describeLocation returns a redirect's target without userinfo, query or private address. It masks the path if that
// contains a word of the request's own path or query.
func describeLocation(location string, request *outgoingRequest, secrets []string) string {
	target, err := url.Parse(truncateText(location, maxHeaderValueBytes))
	if err != nil || target.Opaque != "" {
		return "an invalid URL"
	}
	var origin string
	if target.Host != "" {
		if target.Scheme == "" {
			target.Scheme = "https"
		}
		parsed, err := egress.ParseURL(target.Scheme + "://" + target.Host)
		if err != nil {
			return "an invalid URL"
		}
		if addr, err := netip.ParseAddr(parsed.Hostname()); err == nil && !egress.Public(addr) {
			return "a private address"
		}
		origin = parsed.Scheme + "://" + redact.MaskSecrets(parsed.Host, secrets)
	}
	path, requestWords := target.EscapedPath(), splitWords(request.path)
	repeatsRequest := slices.ContainsFunc(splitWords(path), func(word string) bool { return slices.Contains(requestWords, word) })
	switch {
	case repeatsRequest || len(path) > maxRedirectPathBytes:
		path = "/" + redact.Mask
	case path == "" && origin == "":
		return "the same path"
	}
	return origin + redact.Redact([]byte(path), secrets)
}

func truncateText(text string, maxBytes int) string { return text[:min(len(text), maxBytes)] }
