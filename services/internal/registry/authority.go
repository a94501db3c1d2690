package registry

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

var currentAuthority = readStatement("CurrentAuthority")

// Authorities reads what each revision's principal may do now, in the order given. It uses no cache.
func Authorities(ctx context.Context, db postgres.Querier, revisions ...*delivery.Revision) ([]*delivery.Authority, error) {
	teams, refs := make([]int64, len(revisions)), make([]int64, len(revisions))
	kinds := make([]string, len(revisions))
	for i, r := range revisions {
		teams[i], kinds[i], refs[i] = r.TeamID, r.Principal.Type, r.Principal.Ref
	}
	rows, _ := db.Query(ctx, currentAuthority, teams, kinds, refs) // the rows carry the error
	authorities, err := pgx.CollectRows(rows, pgx.RowToAddrOfStructByName[delivery.Authority])
	if err != nil {
		return nil, fmt.Errorf("read authority: %w", err)
	}
	return authorities, nil
}
