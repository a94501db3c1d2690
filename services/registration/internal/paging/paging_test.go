package paging

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

func TestFollowingCursorsVisitsEachRowOnce(t *testing.T) {
	t.Parallel()
	for total := range 8 {
		request, seen := &hookwharfv1.ListKeysRequest{Limit: 3}, 0
		for more := true; more; {
			window, err := Open[int](request)
			require.NoError(t, err)
			var rows []int
			for row := range total {
				if (window.After == nil || row > *window.After) && len(rows) < window.Fetch() {
					rows = append(rows, row)
				}
			}
			rows, page := Cut(window, rows, func(row int) int { return row })
			require.True(t, len(rows) > 0 || total == 0, "has_more promised a row")
			for _, row := range rows {
				require.Equal(t, seen, row)
				seen++
			}
			request.Cursor, more = page.GetNextCursor(), page.GetHasMore()
		}
		assert.Equal(t, total, seen)
	}
}

func TestABadLimitOrCursorIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, limit := range []int32{-1, MaxLimit + 1} {
		_, err := Limit(limit)
		assert.ErrorContains(t, err, "limit must be 1 to 100")
	}
	for _, cursor := range []string{"!", Encode(17), Encode("a\x00b"), base64.RawURLEncoding.EncodeToString([]byte(` "a"`))} {
		_, err := Decode[string](cursor)
		assert.ErrorContains(t, err, "cursor is not one that this list gave", cursor)
	}
}
