package gateway

import (
	"net/http"
	"strings"
)

// origin is the address at which callers reach the gateway: the configured one, or else the one this request used.
func origin(publicURL string, r *http.Request) string {
	switch {
	case publicURL != "":
		return strings.TrimSuffix(publicURL, "/")
	case r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + r.Host
	default:
		return "http://" + r.Host
	}
}
