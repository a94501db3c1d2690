// Package history serves the reads of what happened: events, their attempts, and why an event went where it did. No
// request reads more than a bounded part of the history, so a page under a filter that few rows pass may be short.
package history

import (
	"strings"

	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
)

const (
	// few is how many events a filter may select for them to be fetched by id and sorted, and not walked in order.
	few = 1000
	// scanBudget is about how many rows one request walks past to fill its page.
	scanBudget = 10_000
)

// Service implements the DeliveryService and the EventService.
type Service struct {
	hookwharfv1.UnimplementedDeliveryServiceServer
	hookwharfv1.UnimplementedEventServiceServer

	db       *postgres.Pool
	ring     *keyring.Ring
	profiles profile.Set
	filters  *filter.Evaluator
}

// New makes the service.
func New(db *postgres.Pool, ring *keyring.Ring, profiles profile.Set, filters *filter.Evaluator) *Service {
	return &Service{db: db, ring: ring, profiles: profiles, filters: filters}
}

// Register adds the services to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterDeliveryServiceServer(server, s)
	hookwharfv1.RegisterEventServiceServer(server, s)
}

// idList is the one row of a statement that gathers event ids.
type idList struct{ IDs []ids.Event }

// fragment returns a named piece of SQL, with the viewer's conditions in their places.
func fragment(file, name string) string {
	return strings.NewReplacer("/* sees */", access.Sees, "/* in team */", access.InTeam).Replace(postgres.Statements(file)(name)) + "\n"
}

func where(sql, conditions string) string {
	return strings.ReplaceAll(sql, "/* conditions */", conditions)
}
