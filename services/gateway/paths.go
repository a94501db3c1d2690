package gateway

import (
	"net/http"
	"net/url"
	"strings"
)

// normalizePath removes the extra slashes that come from joining a base URL and a path: repeated ones after a
// root, and one at the end. A redirect would not do, because most clients then drop a POST and report success.
func normalizePath(r *http.Request) {
	for _, root := range [...]string{"/", "/v1/", "/admin/"} {
		r.URL.Path, r.URL.RawPath = trimSlashesAfter(root, r.URL.Path), trimSlashesAfter(root, r.URL.RawPath)
	}
	// GET or DELETE of /v1/things/ more likely lacks an id, and must not reach the collection.
	if r.Method != http.MethodGet && r.Method != http.MethodDelete && isAPIPath(r.URL.Path) || r.URL.Path == "/mcp/" {
		trimTrailingSlash(r.URL)
	}
}

func trimSlashesAfter(root, path string) string {
	if rest, ok := strings.CutPrefix(path, root); ok && strings.HasPrefix(rest, "/") {
		return root + strings.TrimLeft(rest, "/")
	}
	return path
}

func trimTrailingSlash(address *url.URL) {
	// An escaped slash belongs to the last segment.
	if strings.HasSuffix(address.Path, "/") && (address.RawPath == "" || strings.HasSuffix(address.RawPath, "/")) {
		address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/"), strings.TrimSuffix(address.RawPath, "/")
	}
}

func isAPIPath(path string) bool { return under(path, "/v1") || isAdminPath(path) }
