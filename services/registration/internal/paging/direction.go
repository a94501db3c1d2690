package paging

import (
	"regexp"
	"strings"
	"time"
)

// backwardPrefix turns the cursor of the rows after a boundary into that of the rows before it.
const backwardPrefix = "prev~"

// CutBackwardPrefix returns the forward form of a cursor, and whether it was a prev_cursor.
func CutBackwardPrefix(cursor string) (forward string, isBackward bool) {
	if forward, isBackward = strings.CutPrefix(cursor, backwardPrefix); forward == "" {
		return cursor, false
	}
	return forward, isBackward
}

var (
	keysetLine = regexp.MustCompile(`(?m)^.*/\* keyset \*/.*$`)
	// A strict comparison with the boundary becomes its complement, so the two directions partition the list.
	reverseTokens = strings.NewReplacer(
		" < ", " >= ", " > ", " <= ", " <= ", " >= ", " >= ", " <= ", " ASC", " DESC", " DESC", " ASC",
		"min(", "max(", "max(", "min(", "'-infinity'", "'infinity'", "'infinity'", "'-infinity'")
)

// Orient returns sql for the window's direction. A list's statement is written for forward paging, with the comment
// /* keyset */ on each line that depends on the direction. For a backward window, the comparisons, sort directions
// (which must be explicit), min, max and infinities of those lines are reversed.
func (w Window[K]) Orient(sql string) string {
	if !w.Backward {
		return sql
	}
	return keysetLine.ReplaceAllStringFunc(sql, reverseTokens.Replace)
}

// BoundaryTime returns the time of the boundary that lies just past the rows created at horizon, in a list that has the
// newest first. The other parts of that boundary's key are zero.
func (w Window[K]) BoundaryTime(horizon time.Time) time.Time {
	if w.Backward {
		horizon = horizon.Add(time.Microsecond)
	}
	return horizon.UTC()
}
