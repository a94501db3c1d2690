package dashboard

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed assets templates
var files embed.FS

// data is what a page shows. Its template also finds the visit, under "V".
type data map[string]any

// templates holds each page, joined to the layout and the shared parts. They are parsed on first use, so that the
// binary's other commands do not pay for it.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(helpers).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well-formed
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
})

// assetVersions lets a browser keep an asset for good: its address changes with its content.
var assetVersions = sync.OnceValue(func() map[string]string {
	entries, _ := files.ReadDir("assets") // embedded, like its files
	versions := map[string]string{}
	for _, entry := range entries {
		content, _ := files.ReadFile("assets/" + entry.Name())
		sum := sha256.Sum256(content)
		versions[entry.Name()] = hex.EncodeToString(sum[:6])
	}
	return versions
})

func assetURL(name string) string { return root + "/assets/" + name + "?v=" + assetVersions()[name] }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	version, ok := assetVersions()[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	// During an upgrade, a page from one replica may ask another for a version that it does not have.
	if r.URL.Query().Get("v") == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "assets/"+name) //nolint:gosec // one of the embedded names
}

func (v *visit) render(name string, shown data) error {
	shown["V"] = v
	var body bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&body, "layout", shown); err != nil {
		return fmt.Errorf("render %s: %w", name, err)
	}
	if v.Problem != nil && v.Problem.RetryAfter > 0 {
		v.w.Header().Set("Retry-After", strconv.Itoa(max(1, int(v.Problem.RetryAfter.Seconds()))))
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status())
	_, _ = body.WriteTo(v.w) // the visitor may have left
	return nil
}

func teamPath(id string) string { return root + "/teams/" + url.PathEscape(id) }

// Base is where the team's pages are.
func (v *visit) Base() string { return teamPath(v.Session.GetTeam().GetId()) }

// At reports whether the page is one of these, or under it.
func (v *visit) At(prefix string) bool { return strings.HasPrefix(v.r.URL.Path+"/", prefix+"/") }

// Path is the page's own.
func (v *visit) Path() string { return v.r.URL.EscapedPath() }

// With is the page's address with one parameter changed, or removed by an empty value.
func (v *visit) With(name, value string) string {
	query := v.r.URL.Query()
	query.Del("done")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: v.r.URL.Path, RawQuery: query.Encode()}).String()
}

// Filtered reports whether the query narrows a list.
func (v *visit) Filtered() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(v.Form)), func(name string) bool { return name != "done" && v.text(name) != "" })
}

// Checked reports whether the form has a value under a name.
func (v *visit) Checked(name, value string) bool { return slices.Contains(v.Form[name], value) }

// NewKey is the idempotency key of a form that is being shown.
func (*visit) NewKey() string { return rand.Text() }

// notices are all that a redirect can make a page say.
var notices = map[string]string{
	"saved":    "Your changes are saved.",
	"paused":   "Paused. Events go on queueing, and no attempt is spent.",
	"resumed":  "Resumed. Queued deliveries are going out.",
	"enabled":  "Enabled. Replay a window to send what it missed.",
	"disabled": "Disabled. What was queued is blocked.",
	"deleted":  "The endpoint is deleted. Its deliveries stay in the history.",
	"tested":   "The test event is queued.",
	"replayed": "The replay is queued.",
}

// Notice says what the last form did.
func (v *visit) Notice() string { return notices[v.Form.Get("done")] }

// field is an input with all that surrounds it.
type field struct {
	Name, Label, Value, Error string
	// Options may hold "hint", "placeholder", "type", "autocomplete", "required" and "autofocus".
	Options map[string]string
}

// Field describes an input; options alternate between names and values. A password is never sent back.
func (v *visit) Field(name, label string, options ...string) field {
	f := field{Name: name, Label: label, Value: v.Form.Get(name), Options: map[string]string{}}
	for pair := range slices.Chunk(options, 2) {
		f.Options[pair[0]] = pair[1]
	}
	if f.Options["type"] == "password" {
		f.Value = ""
	}
	if v.Problem != nil {
		if messages := slices.Concat(v.Problem.Fields[name], v.Problem.Fields["filters."+name]); len(messages) > 0 {
			f.Error = label + " " + strings.Join(messages, "; ") + "."
		}
	}
	return f
}
