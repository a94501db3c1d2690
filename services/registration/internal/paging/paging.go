// Package paging is what all lists share: the limit, opaque cursors, and the page that says where a list goes on.
package paging

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/go-json-experiment/json"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// The bounds of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 100
)

// Request is a list request.
type Request interface {
	GetLimit() int32
	GetCursor() string
}

// Window is the part of a list that a request asks for. K is the list's sort key: a number, a string, or a struct of
// exported fields that survives JSON.
type Window[K any] struct {
	Limit int
	// After is the boundary at which the page begins or, if Backward, ends: the point just after the row with this key.
	// It is nil on the first page.
	After *K
	// Backward is set for a prev_cursor. The rows are then read in reverse, from the one with the key After, inclusive.
	Backward bool
}

// Open checks a request's limit and reads its cursor.
func Open[K any](request Request) (Window[K], error) {
	limit, err := Limit(request.GetLimit())
	if err != nil {
		return Window[K]{}, err
	}
	cursor, backward := CutBackwardPrefix(request.GetCursor())
	after, err := Decode[K](cursor)
	return Window[K]{limit, after, backward}, err
}

// Fetch is how many rows to read: one more than the limit shows whether the list goes on.
func (w Window[K]) Fetch() int { return w.Limit + 1 }

// Cut trims rows, of which Fetch were asked for in the window's direction, to the page, in the list's order.
func Cut[K, T any](w Window[K], rows []T, key func(T) K) ([]T, *hookwharfv1.Page) {
	return CutWithEncoder(w, rows, key, Encode)
}

// CutWithEncoder is Cut for a list whose cursors are not opaque.
func CutWithEncoder[K, T any](w Window[K], rows []T, key func(T) K, encode func(K) string) ([]T, *hookwharfv1.Page) {
	page := &hookwharfv1.Page{Limit: int32(w.Limit)} //nolint:gosec // at most MaxLimit
	if w.After != nil {
		setBoundary(page, encode(*w.After), !w.Backward)
	}
	if len(rows) > w.Limit {
		boundaryIndex := w.Limit - 1
		if w.Backward {
			boundaryIndex = w.Limit
		}
		setBoundary(page, encode(key(rows[boundaryIndex])), w.Backward)
		rows = rows[:w.Limit]
	}
	if w.Backward {
		slices.Reverse(rows)
	}
	return rows, page
}

// ResumeAt gives a page that a bounded scan could not fill the cursor at which the scan continues.
func (w Window[K]) ResumeAt(page *hookwharfv1.Page, boundary K) {
	if w.Backward && page.PrevCursor == nil || !w.Backward && page.NextCursor == nil {
		setBoundary(page, Encode(boundary), w.Backward)
	}
}

func setBoundary(page *hookwharfv1.Page, cursor string, isStart bool) {
	if isStart {
		page.PrevCursor = new(backwardPrefix + cursor)
	} else {
		page.HasMore, page.NextCursor = true, &cursor
	}
}

// Limit checks a page size. Zero is an absent one.
func Limit(limit int32) (int, error) {
	switch {
	case limit == 0:
		return DefaultLimit, nil
	case limit < 0 || limit > MaxLimit:
		return 0, apierror.Invalid("limit", "must be 1 to %d", MaxLimit)
	}
	return int(limit), nil
}

// Encode makes the cursor for a sort key.
func Encode[K any](key K) string {
	text, err := json.Marshal(key)
	if err != nil {
		panic("a sort key must survive JSON: " + err.Error())
	}
	return base64.RawURLEncoding.EncodeToString(text)
}

// Decode is the inverse of Encode. It returns nil for an empty cursor.
func Decode[K any](cursor string) (*K, error) {
	if cursor == "" {
		return nil, nil //nolint:nilnil // the first page
	}
	var key K
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	// Only one spelling is a cursor, and PostgreSQL takes no NUL.
	if err != nil || json.Unmarshal(text, &key) != nil || Encode(key) != cursor || bytes.Contains(text, []byte(`\u0000`)) {
		return nil, apierror.Invalid("cursor", "is not one that this list gave; pass next_cursor or prev_cursor as it came")
	}
	return &key, nil
}
