package gateway

import (
	"net/url"
	"strings"
)

const eventTypePathPrefix = "/admin/event-types/"

// escapeEventTypeName makes the rest of a catalogue path one segment, so that /admin/event-types/orders/create and
// /admin/event-types/orders%2Fcreate name the same type.
func escapeEventTypeName(address *url.URL) {
	if name, ok := strings.CutPrefix(address.Path, eventTypePathPrefix); ok && strings.Contains(name, "/") {
		address.RawPath = eventTypePathPrefix + url.PathEscape(name)
	}
}
