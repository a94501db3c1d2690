package history

import (
	"context"
	_ "embed"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
)

// The states of a live delivery's attempt; delivery.Status has those of one that has ended.
const (
	pending    = "pending"
	delivering = "delivering"
)

const replayPrefix = "rpl_"

//go:embed deliveries.sql
var deliveriesFile string

var (
	deliveryColumns = deliverySQL("Columns")
	joined          = deliverySQL("Joined")
	newest          = deliverySQL("Newest")
	ofEvents        = deliverySQL("OfEvents")
	walk            = deliverySQL("Walk")
	inSeries        = deliverySQL("InSeries")
	isAttempt       = deliverySQL("IsAttempt")
	atEndpoints     = deliverySQL("AtEndpoints")
	queuedForCaller = deliverySQL("QueuedForCaller")
	seenByCaller    = deliverySQL("AtSeenEndpoint") + queuedForCaller
)

func deliverySQL(name string) string { return fragment(deliveriesFile, name) }

// position is an attempt's place in the order of lists.
type position struct {
	CreatedAt          time.Time
	EventID            ids.Event
	EndpointID, Series int64
	Attempt            int32
}

type attempt struct {
	position

	Endpoint, EventType, Status         string
	Revision                            int
	Replay, Live, Test                  bool
	SentRevision                        *int32
	ResponseHeaders                     []string
	ErrorDetail                         *string
	ResponseStatus, DurationMS          *int32
	ResponsePreview, ErrorCode          *string
	NextAttemptAt, LeasedAt, FinishedAt *time.Time
}

func (a *attempt) getDeliveryID() ids.Delivery {
	return ids.Delivery{Event: a.EventID, Endpoint: a.EndpointID, Series: a.Series}
}

func (a *attempt) show() *hookwharfv1.Delivery {
	delivery := a.getDeliveryID()
	return &hookwharfv1.Delivery{
		Id: delivery.FormatAttempt(int(a.Attempt)), SeriesId: delivery.Format(ids.SeriesPrefix), EndpointId: a.Endpoint,
		EventId: ids.FormatEvent(ids.EventPrefix, a.EventID), EventType: a.EventType, Status: a.Status, Attempt: a.Attempt,
		Replay: a.Replay, Test: a.Test, ResponseStatus: a.ResponseStatus, ResponsePreview: a.ResponsePreview,
		ErrorCode: a.ErrorCode, ErrorDetail: a.ErrorDetail, DurationMs: a.DurationMS, NextAttemptAt: nullable.Stamp(a.NextAttemptAt),
		CreatedAt: timestamppb.New(a.CreatedAt), AttemptedAt: nullable.Stamp(a.LeasedAt), FinishedAt: nullable.Stamp(a.FinishedAt),
	}
}

func showAll(attempts []attempt) []*hookwharfv1.Delivery {
	shown := make([]*hookwharfv1.Delivery, len(attempts))
	for i := range attempts {
		shown[i] = attempts[i].show()
	}
	return shown
}

// readAttempts returns the newest args["fetch"] rows of a source.
func readAttempts(ctx context.Context, db postgres.Querier, source string, args pgx.NamedArgs) ([]attempt, error) {
	return postgres.Search[attempt](ctx, db, selectAttempts(source), args)
}

func selectAttempts(source string) string { return deliveryColumns + source + newest + joined + newest }

// Newest returns an endpoint's last attempts, newest first. The caller has checked who may see them.
func Newest(ctx context.Context, db postgres.Querier, endpoint int64, limit int) ([]*hookwharfv1.Delivery, error) {
	attempts, err := readAttempts(ctx, db, where(walk, newest), pgx.NamedArgs{"endpoints": []int64{endpoint}, "fetch": limit})
	return showAll(attempts), err
}

// First returns the first attempt of a delivery that db has just queued.
func First(ctx context.Context, db postgres.Querier, d ids.Delivery) (*hookwharfv1.Delivery, error) {
	first, err := readAttempt(ctx, db, d, 1, "", pgx.NamedArgs{})
	if err != nil {
		return nil, err
	}
	return first.show(), nil
}

// Find returns an attempt that the viewer sees, by its public id.
func Find(ctx context.Context, db postgres.Querier, v access.Viewer, id string) (ids.Delivery, *hookwharfv1.Delivery, error) {
	found, err := findAttempt(ctx, db, v, id)
	if err != nil {
		return ids.Delivery{}, nil, err
	}
	return found.getDeliveryID(), found.show(), nil
}

func findAttempt(ctx context.Context, db postgres.Querier, v access.Viewer, id string) (*attempt, error) {
	d, number, ok := ids.ParseAttempt(id)
	if !ok {
		return nil, apierror.NotFound("delivery")
	}
	return readAttempt(ctx, db, d, number, seenByCaller, v.Args(pgx.NamedArgs{}))
}

func readAttempt(ctx context.Context, db postgres.Querier, d ids.Delivery, number int, conditions string, args pgx.NamedArgs) (*attempt, error) {
	args["events"], args["endpoints"] = []ids.Event{d.Event}, []int64{d.Endpoint}
	args["series"], args["attempt"], args["fetch"] = d.Series, number, 1
	attempts, err := readAttempts(ctx, db, ofEvents+atEndpoints+inSeries+isAttempt+conditions, args)
	if err != nil {
		return nil, err
	}
	if len(attempts) == 0 {
		return nil, apierror.NotFound("delivery")
	}
	return &attempts[0], nil
}

// FormatReplay spells the id of a replay, whose deliveries share a series number.
func FormatReplay(series int64) string { return replayPrefix + strconv.FormatInt(series, 10) }

// ParseReplay is the inverse of FormatReplay.
func ParseReplay(id string) (series int64, ok bool) {
	series, _ = strconv.ParseInt(strings.TrimPrefix(id, replayPrefix), 10, 64)
	return series, series > 0 && series < math.MaxInt64 && FormatReplay(series) == id
}
