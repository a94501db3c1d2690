package relay

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/schema"
)

var (
	//go:embed source.sql
	sourceFile      string
	sourceStatement = postgres.Statements(sourceFile)

	lockInstall        = sourceStatement("LockInstall")
	survey             = sourceStatement("Survey")
	createSchema       = sourceStatement("CreateSchema")
	createTables       = sourceStatement("CreateTables")
	upgradeTables      = sourceStatement("UpgradeTables")
	convertWaitingRows = sourceStatement("ConvertWaitingRows")
	createEmit         = sourceStatement("CreateEmit")
	readSource         = sourceStatement("ReadSource")
	recordFunctions    = sourceStatement("RecordFunctions")
)

// ErrOwnDatabase refuses a source in which the relay would replace the real hookwharf.emit.
var ErrOwnDatabase = errors.New("the source is a Hookwharf database: hookwharf.emit works there as it is, with no relay")

// Install puts hookwharf.emit and its table in an application's database, and returns that database's id. If they are
// current, or a later build installed them, it changes nothing and needs no privilege to.
func Install(ctx context.Context, source *postgres.Pool) (id [16]byte, err error) {
	functions := schema.EventReaderSQL() + createEmit
	digest := sha256.Sum256([]byte(functions))

	err = pgx.BeginFunc(ctx, source, func(tx pgx.Tx) error {
		if err := ensureTables(ctx, tx); err != nil {
			return err
		}
		installed, err := postgres.One[struct {
			ID              [16]byte
			FunctionsDigest []byte
			Build           int
		}](ctx, tx, readSource)
		id = installed.ID
		if err != nil || installed.Build > schema.Latest() || bytes.Equal(installed.FunctionsDigest, digest[:]) {
			return err
		}
		if _, err := tx.Exec(ctx, functions+"\n"+convertWaitingRows); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, recordFunctions, digest[:], schema.Latest())
		return err
	})
	if postgres.State(err) == insufficientPrivilege {
		return id, fmt.Errorf("install hookwharf.emit in the source database; run `hookwharf relay --install-only` as a role that may: %w", err)
	}
	if err != nil {
		return id, fmt.Errorf("install hookwharf.emit in the source database: %w", err)
	}
	return id, nil
}

const insufficientPrivilege = "42501"

func ensureTables(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, lockInstall); err != nil {
		return err
	}
	found, err := postgres.One[struct{ HasSchema, IsHookwharf, HasTables, HasBuild bool }](ctx, tx, survey)
	switch {
	case err != nil || found.HasBuild:
		return err
	case found.HasTables:
		_, err = tx.Exec(ctx, upgradeTables)
	case found.IsHookwharf:
		return ErrOwnDatabase
	case found.HasSchema:
		// CREATE SCHEMA IF NOT EXISTS would need the privilege to create a schema.
		_, err = tx.Exec(ctx, createTables)
	default:
		_, err = tx.Exec(ctx, createSchema+"\n"+createTables)
	}
	return err
}
