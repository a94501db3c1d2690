// Package insights serves the figures behind the dashboard's charts. None of its statements reads the history, so
// they cost the same however long that is.
package insights

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/protorow"
)

// exactUpTo bounds the rows that one count may visit.
const exactUpTo = 20_000

//go:embed insights.sql
var file string

var (
	statement = postgres.Statements(file)
	buckets   = statement("Buckets")
	overview  = statement("Overview")
)

// span is how a stretch of time is charted: count buckets of step seconds, summed from rollups of source seconds.
type span struct{ source, step, count int32 }

var spans = map[string]span{
	"hour":  {60, 60, 60},
	"day":   {3600, 3600, 24},
	"week":  {3600, 4 * 3600, 42},
	"month": {86400, 86400, 30},
}

// Service is the InsightService.
type Service struct {
	hookwharfv1.UnimplementedInsightServiceServer
	db       *postgres.Pool
	profiles profile.Set
}

// New makes the service.
func New(db *postgres.Pool, profiles profile.Set) *Service {
	return &Service{db: db, profiles: profiles}
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterInsightServiceServer(server, s)
}

// GetActivity implements the InsightService.
func (s *Service) GetActivity(ctx context.Context, r *hookwharfv1.GetActivityRequest) (*hookwharfv1.GetActivityResponse, error) {
	caller := auth.CallerFrom(ctx)
	if !caller.SeesAll() {
		return nil, apierror.Forbidden(auth.ReasonScopeMissing, "this call needs a dashboard session, or an admin or host key")
	}
	if len(r.GetEndpointIds()) > paging.MaxLimit {
		return nil, apierror.Invalid("endpoint_ids", "may hold at most %d ids", paging.MaxLimit)
	}
	activities, err := s.activities(ctx, r.GetSpan(), &caller.TeamID, r.GetEndpointIds())
	return &hookwharfv1.GetActivityResponse{Endpoints: activities}, err
}

// GetOverview implements the InsightService.
func (s *Service) GetOverview(ctx context.Context, r *hookwharfv1.GetOverviewRequest) (*hookwharfv1.Overview, error) {
	activities, err := s.activities(ctx, r.GetSpan(), nil, nil)
	if err != nil {
		return nil, err
	}
	var now *hookwharfv1.Overview
	batch := postgres.IndexedBatch()
	batch.Queue(overview, exactUpTo, s.profiles.ListPausable()).Query(func(rows pgx.Rows) (err error) {
		now, err = pgx.CollectOneRow(rows, protorow.Scan[*hookwharfv1.Overview])
		return err
	})
	if err := s.db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("read the overview: %w", err)
	}
	now.Activity = activities[0]
	return now, nil
}

// activities reads a team's endpoints, or with a nil team the installation.
func (s *Service) activities(ctx context.Context, name string, team *int64, endpoints []string) ([]*hookwharfv1.Activity, error) {
	span, ok := spans[cmp.Or(name, "day")]
	if !ok {
		return nil, apierror.Invalid("span", "must be hour, day, week or month")
	}
	var (
		activities []*hookwharfv1.Activity
		endpoint   string
		first      time.Time
		position   *int
		counts     [6]int64
	)
	add := func() error {
		if len(activities) == 0 || activities[len(activities)-1].GetEndpointId() != endpoint {
			activities = append(activities, span.empty(endpoint, first))
		}
		if position != nil {
			b := activities[len(activities)-1].GetBuckets()[*position]
			b.Delivered, b.Failed, b.DeadLettered, b.Blocked = counts[0], counts[1], counts[2], counts[3]
			b.DurationMsSum, b.DurationMsMax = counts[4], counts[5]
		}
		return nil
	}
	batch := postgres.IndexedBatch()
	batch.Queue(buckets, team, endpoints, span.source, span.step, span.count).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows,
			[]any{&endpoint, &first, &position, &counts[0], &counts[1], &counts[2], &counts[3], &counts[4], &counts[5]}, add)
		return err
	})
	if err := s.db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("read the rollups: %w", err)
	}
	return activities, nil
}

func (s span) empty(endpoint string, first time.Time) *hookwharfv1.Activity {
	activity := &hookwharfv1.Activity{EndpointId: endpoint, BucketSeconds: s.step}
	for i := range s.count {
		start := first.Add(time.Duration(i*s.step) * time.Second)
		activity.Buckets = append(activity.Buckets, &hookwharfv1.ActivityBucket{Start: timestamppb.New(start)})
	}
	return activity
}
