package chorus

import (
	"context"
	_ "embed"
	"fmt"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
)

//go:embed totals.sql
var totalsFile string

var (
	totalsStatement = postgres.Statements(totalsFile)
	deadLetterCount = totalsStatement("DeadLetterCount")
	totals          = totalsStatement("Totals")
)

const briefingDeadLetters = 10

// GetBriefing reads nothing for a member: dead letters are the installation's, not a ring's.
func (s *Service) GetBriefing(ctx context.Context, request *hookwharfv1.GetBriefingRequest) (*hookwharfv1.Briefing, error) {
	caller := auth.CallerFrom(ctx)
	briefing := &hookwharfv1.Briefing{}
	if !request.GetCompact() {
		briefing.RecentDeadLetters = &hookwharfv1.WebhookDeliveryList{}
	}
	if caller.Role != auth.Admin {
		return briefing, nil
	}
	if err := s.store.DB.QueryRow(ctx, deadLetterCount).Scan(&briefing.WebhookDeadLetters); err != nil {
		return nil, fmt.Errorf("count dead letters: %w", err)
	}
	if !request.GetCompact() {
		recent, err := s.listDeadLetters(ctx, paging.Window[position]{Limit: briefingDeadLetters})
		if err != nil {
			return nil, err
		}
		briefing.RecentDeadLetters.Values = recent.GetDeliveries()
	}
	return briefing, nil
}

type totalsRow struct {
	Unmaterialized, Materialized, Rejected int64
	Waiting, Ready, Sending, Expired       int64
	Delivered, DeadLettered                int64
	Attempts, Replays, Unleased            int64
	Open                                   bool
}

func (r *totalsRow) view() *hookwharfv1.WebhookMetrics {
	return &hookwharfv1.WebhookMetrics{
		Outbox: &hookwharfv1.WebhookOutboxTotals{Pending: r.Unmaterialized, Materialized: r.Materialized, Rejected: r.Rejected},
		Deliveries: &hookwharfv1.WebhookDeliveryTotals{
			Pending: r.Waiting + r.Ready, Sending: r.Sending, Delivered: r.Delivered, DeadLetter: r.DeadLettered,
		},
		Ready: r.Ready, ExpiredLeases: r.Expired, AdmissionOpen: r.Open,
		// A lease makes two transitions; the end of an attempt makes one, and so does a replay.
		AttemptEvents: 2*(r.Attempts-r.Unleased+r.Sending) + r.Attempts + r.Replays,
	}
}

// GetHealthMetrics counts in one snapshot.
func (s *Service) GetHealthMetrics(ctx context.Context, _ *hookwharfv1.GetHealthMetricsRequest) (*hookwharfv1.HealthMetrics, error) {
	metrics, err := readHistory(ctx, s.store.DB, (*totalsRow).view, totals)
	if err != nil {
		return nil, fmt.Errorf("count Chorus history: %w", err)
	}
	return &hookwharfv1.HealthMetrics{WebhookMetrics: metrics[0]}, nil
}
