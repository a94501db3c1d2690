package harness

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"
)

// Count counts rows of one of the schema's tables. from is its name, and any joins and conditions.
func (h *Harness) Count(t TB, from string, args ...any) (n int) {
	t.Helper()
	require.NoError(t, h.DB.QueryRow(context.Background(), "SELECT count(*) FROM hookwharf."+from, args...).Scan(&n))
	return n
}

// Now reads the database's clock, which MoveTime moves.
func (h *Harness) Now(t TB) (moment time.Time) {
	t.Helper()
	require.NoError(t, h.DB.QueryRow(context.Background(), "SELECT hookwharf.now()").Scan(&moment))
	return moment
}
