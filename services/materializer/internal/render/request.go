package render

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/telemetry"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/traces"
)

// Why the engine blocks an attempt, beside the codes of a disabled endpoint and of an ended event.
const (
	codeSecretDestroyed = "secret_destroyed"
	// codeNotSubscribed: the delivery was queued unmatched, and its revision leaves the event out.
	codeNotSubscribed = "not_subscribed"
)

// unreadableDelay holds an endpoint whose past revision cannot be read, or a team whose filters cannot be evaluated.
const unreadableDelay = time.Second

func (r *Renderer) render(j *job) lease.Rendered {
	rendered := lease.Rendered{Lease: j.Lease}
	entry, source := j.Entry, j.Source
	ownRevision := entry.Revision
	if j.needsPastRevision() {
		if ownRevision = j.pastRevision; ownRevision == nil || ownRevision.Err != nil {
			r.Logger.Error("a delivery's revision cannot be read, and it waits", "endpoint", j.Endpoint, "revision", j.Revision)
			r.DelayEndpoint(j.Endpoint, unreadableDelay)
			return rendered
		}
	}
	event := source.Event // other leases share source
	event.Team = entry.Team
	attempt := &profile.Attempt{
		Delivery: j.Delivery, Number: j.Attempt, Replay: j.Replay, Now: j.LeasedAt, Event: &event,
		Revision: entry.Revision, SecretVersion: j.SecretVersion, Prerendered: j.Prerendered, Authority: j.authority,
	}
	destination := entry.Destination
	if entry.Prerendered && ownRevision != entry.Revision {
		attempt.Revision, destination = ownRevision, entry.NewDestination(ownRevision)
	}
	if !entry.Prerendered {
		attempt.Secrets = entry.AppendLiveSecrets(nil, j.LeasedAt)
		if rendered.BlockedCode = j.BlockedCode; rendered.BlockedCode == "" && len(attempt.Secrets) == 0 {
			rendered.BlockedCode = codeSecretDestroyed
		}
	}
	if rendered.BlockedCode == "" {
		rendered.BlockedCode = source.EndedCode
	}
	if rendered.BlockedCode == "" && j.NeedsMatch && r.match(j, ownRevision, &rendered) != nil {
		return rendered
	}
	if rendered.BlockedCode != "" {
		return rendered
	}

	var request profile.Request
	if request, rendered.BlockedCode = profile.BuildRequest(entry.Rules, entry.Endpoint, attempt); rendered.BlockedCode != "" {
		return rendered
	}
	if source.TraceContext != "" {
		request.Headers = startSpan(j, request.Headers)
	}
	if j.Attempt == 1 && !j.Replay {
		r.OnFirstAttempt(j.LeasedAt.Sub(source.CreatedAt))
	}
	j.SentRevision = attempt.Revision.Number
	rendered.Request = &api.Request{
		Leases: []*api.LeaseRef{lease.NewRef(&j.LeaseKey)}, Destination: destination,
		Headers: request.Headers, Body: request.Body, TimeoutNanos: int64(request.Timeout),
	}
	return rendered
}

// match does what fan-out could not, and sets the blocked code if revision leaves the event out.
func (r *Renderer) match(j *job, revision *delivery.Revision, rendered *lease.Rendered) error {
	if j.Entry.Rules.Explain(revision, &j.Source.Event) != nil {
		rendered.BlockedCode = codeNotSubscribed
		return nil
	}
	if revision.Expression == "" {
		return nil
	}
	results, err := r.Filters.Evaluate(r.ctx, j.TeamID, &j.Source.Event, []string{revision.Expression})
	switch {
	case err != nil:
		r.DelayTeam(j.TeamID, unreadableDelay)
	case results[0].Status == filter.LimitExceeded:
		rendered.BlockedCode, rendered.BlockedDetail = filter.CodeFailed, results[0].Detail
	case results[0].Status == filter.NoMatch:
		rendered.BlockedCode = codeNotSubscribed
	}
	return err
}

// startSpan starts the attempt's span, and appends its headers for a profile that passes them on.
func startSpan(j *job, headers []string) []string {
	ctx, span := traces.Continue(j.Source.TraceContext, "attempt", trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("hookwharf.profile", j.Entry.Profile),
			attribute.String("hookwharf.endpoint_id", j.Entry.PublicID), attribute.Int("hookwharf.attempt", j.Attempt)))
	j.Span = span
	if j.Entry.Capabilities.Trace {
		return telemetry.AppendTraceHeaders(ctx, headers)
	}
	return headers
}
