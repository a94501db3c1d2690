package accounts

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed connections.sql
var connectionsFile string

var (
	connectionStatement = postgres.Statements(connectionsFile)
	connectionObject    = connectionStatement("ConnectionObject") + "\n"
	oneConnection       = connectionObject + connectionStatement("OneConnection")
	pageOfConnections   = connectionObject + connectionStatement("PageOfConnections")
	makeConnection      = connectionStatement("MakeConnectionIfAbsent")
	updateConnection    = connectionStatement("UpdateConnection")
	deleteConnection    = connectionStatement("DeleteConnectionAndGrants")
)

// PutConnection implements the AccountService.
func (s *Service) PutConnection(ctx context.Context, r *hookwharfv1.PutConnectionRequest) (*hookwharfv1.Connection, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "connection", r.GetId())
	if err != nil {
		return nil, err
	}
	if err := checkID("id", it.id); err != nil {
		return nil, err
	}
	return edit[*hookwharfv1.Connection]{
		subject: it, request: r, create: makeConnection, read: oneConnection,
		save: func(tx pgx.Tx, connection *hookwharfv1.Connection, changed *[]string) error {
			if err := validate.Choice("state", connection.GetState(), "active", "disabled"); err != nil || len(*changed) == 0 {
				return err
			}
			_, err := tx.Exec(ctx, updateConnection, it.key(connection.GetState())...)
			return err
		},
	}.commit(ctx, s.receipts)
}

// GetConnection implements the AccountService.
func (s *Service) GetConnection(ctx context.Context, r *hookwharfv1.ConnectionRequest) (*hookwharfv1.Connection, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "connection", r.GetId())
	if err != nil {
		return nil, err
	}
	return read[*hookwharfv1.Connection](ctx, s.db, it, oneConnection)
}

// ListConnections implements the AccountService.
func (s *Service) ListConnections(ctx context.Context, r *hookwharfv1.ListInTeamRequest) (*hookwharfv1.ListConnectionsResponse, error) {
	team, err := auth.FindTeam(ctx, r.GetTeamId())
	if err != nil {
		return nil, err
	}
	connections, page, err := list(ctx, s.db, r, (*hookwharfv1.Connection).GetId, pageOfConnections, team)
	return &hookwharfv1.ListConnectionsResponse{Connections: connections, Page: page}, err
}

// DeleteConnection implements the AccountService.
func (s *Service) DeleteConnection(ctx context.Context, r *hookwharfv1.ConnectionRequest) (*hookwharfv1.Removal, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "connection", r.GetId())
	if err != nil {
		return nil, err
	}
	return remove(ctx, s.receipts, r, it, deleteConnection)
}
