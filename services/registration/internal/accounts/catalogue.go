package accounts

import (
	"context"
	_ "embed"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/chab"
)

const (
	maxDescription = 2000
	// A page of 100 examples must fit in one gRPC message.
	maxExample = 32 << 10
)

//go:embed catalogue.sql
var catalogueFile string

var (
	typeStatement    = postgres.Statements(catalogueFile)
	typeObject       = typeStatement("TypeObject") + "\n"
	oneType          = typeObject + typeStatement("OneType")
	pageOfTypes      = typeObject + typeStatement("PageOfTypes")
	pageOfFixedTypes = typeObject + typeStatement("PageOfFixedTypes")
	makeType         = typeStatement("MakeTypeIfAbsent")
	updateType       = typeStatement("UpdateType")
	deleteType       = typeStatement("DeleteType")
)

// PutEventType implements the AccountService.
func (s *Service) PutEventType(ctx context.Context, r *hookwharfv1.PutEventTypeRequest) (*hookwharfv1.EventType, error) {
	it := ofInstallation(ctx, "event_type", r.GetName())
	if string(r.GetExample()) == "null" {
		r.Example = nil
	}
	switch example := r.GetExample(); {
	case !event.ValidType(it.id):
		return nil, apierror.Invalid("name", event.TypeRule)
	case utf8.RuneCountInString(r.GetDescription()) > maxDescription:
		return nil, apierror.Invalid("description", "may be at most %d characters", maxDescription)
	case len(example) > maxExample:
		return nil, event.Oversized("example", len(example), maxExample)
	case len(example) > 0 && !event.ValidJSON(example):
		return nil, apierror.Invalid("example", "must be one JSON value in UTF-8")
	}
	return edit[*hookwharfv1.EventType]{
		subject: it, request: r, create: makeType, read: oneType,
		save: func(tx pgx.Tx, t *hookwharfv1.EventType, changed *[]string) (err error) {
			if len(*changed) > 0 {
				_, err = tx.Exec(ctx, updateType, it.key(t.GetDescription(), t.GetExample(), t.GetArchived())...)
			}
			return err
		},
	}.commit(ctx, s.receipts)
}

// GetEventType implements the AccountService.
func (s *Service) GetEventType(ctx context.Context, r *hookwharfv1.EventTypeRequest) (*hookwharfv1.EventType, error) {
	it := ofInstallation(ctx, "event_type", r.GetName())
	return read[*hookwharfv1.EventType](ctx, s.db, it, oneType)
}

// ListEventTypes implements the AccountService.
func (s *Service) ListEventTypes(ctx context.Context, r *hookwharfv1.ListEventTypesRequest) (*hookwharfv1.ListEventTypesResponse, error) {
	types, page, err := list(ctx, s.db, r, (*hookwharfv1.EventType).GetName, pageOfTypes, true)
	return &hookwharfv1.ListEventTypesResponse{EventTypes: types, Page: page}, err
}

// ListOfferedEventTypes implements the AccountService.
func (s *Service) ListOfferedEventTypes(ctx context.Context, r *hookwharfv1.ListEventTypesRequest) (*hookwharfv1.ListEventTypesResponse, error) {
	// An admin or host that names no team is given the catalogue as it is.
	if caller := auth.CallerFrom(ctx); caller.TeamID != 0 {
		team, err := ReadTeam(ctx, s.db, caller.TeamID, caller.Team)
		if err != nil {
			return nil, err
		}
		if team.GetProfile() == profile.Chab {
			return s.listChabTypes(ctx, r)
		}
	}
	types, page, err := list(ctx, s.db, r, (*hookwharfv1.EventType).GetName, pageOfTypes, false)
	return &hookwharfv1.ListEventTypesResponse{EventTypes: types, Page: page}, err
}

// listChabTypes lists the types that a Chab plan has, described by the catalogue where it has them.
func (s *Service) listChabTypes(ctx context.Context, r *hookwharfv1.ListEventTypesRequest) (*hookwharfv1.ListEventTypesResponse, error) {
	examples := make([][]byte, len(chab.EventTypes))
	for i, name := range chab.EventTypes {
		examples[i] = chab.Example(name)
	}
	types, page, err := list(ctx, s.db, r, (*hookwharfv1.EventType).GetName, pageOfFixedTypes, chab.EventTypes, examples)
	return &hookwharfv1.ListEventTypesResponse{EventTypes: types, Page: page}, err
}

// DeleteEventType implements the AccountService.
func (s *Service) DeleteEventType(ctx context.Context, r *hookwharfv1.EventTypeRequest) (*hookwharfv1.Removal, error) {
	it := ofInstallation(ctx, "event_type", r.GetName())
	return remove(ctx, s.receipts, r, it, deleteType)
}
