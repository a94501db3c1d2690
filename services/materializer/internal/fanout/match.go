package fanout

import (
	"errors"
	"slices"
	"strconv"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

// errNeedsSandbox means that an event's filters cannot be evaluated on a goroutine that other teams share.
var errNeedsSandbox = errors.New("the event's filters need the sandbox")

// evaluateFunc evaluates expressions for an event.
type evaluateFunc func(e *queue.Event, expressions []string) ([]filter.Result, error)

func (f *FanOut) evaluateInline(e *queue.Event, expressions []string) ([]filter.Result, error) {
	if results, ok := f.Filters.EvaluateInline(&e.Event, expressions); ok {
		return results, nil
	}
	return nil, errNeedsSandbox
}

// matcher computes deliveries. It reuses its buffers, so it serves one goroutine.
type matcher struct {
	profiles    profile.Set
	evaluate    evaluateFunc
	revisions   []*delivery.Revision
	expressions []string
	deliveries  []queue.NewDelivery
}

// match returns an event's deliveries, which are valid until the next call. callback may be nil. A delivery that ends
// at once has its ErrorCode set.
func (m *matcher) match(e *queue.Event, s *subscriptions, callback *delivery.Revision) ([]queue.NewDelivery, error) {
	m.revisions, m.expressions, m.deliveries = m.revisions[:0], m.expressions[:0], m.deliveries[:0]
	for _, profileMatcher := range s.matchers {
		m.revisions = profileMatcher.Match(&e.Event, m.revisions)
	}
	unmatchable := s.unmatchable
	if callback != nil && m.profiles[callback.Profile] == nil {
		unmatchable = append(slices.Clip(unmatchable), callback)
	} else if callback != nil && m.profiles[callback.Profile].Explain(callback, &e.Event) == nil {
		m.revisions = append(m.revisions, callback)
	}

	for _, r := range m.revisions {
		if r.Expression != "" {
			m.expressions = append(m.expressions, r.Expression)
		}
	}
	var results []filter.Result
	if len(m.expressions) > 0 {
		var err error
		if results, err = m.evaluate(e, m.expressions); err != nil {
			return nil, err
		}
	}
	for _, r := range m.revisions {
		result := filter.Result{Status: filter.Match}
		if r.Expression != "" {
			result, results = results[0], results[1:]
		}
		switch {
		case result.Status == filter.NoMatch:
		case e.EndedCode != "":
			m.deliveries = append(m.deliveries, queue.NewDelivery{Event: e, Revision: r, ErrorCode: e.EndedCode})
		case result.Status == filter.LimitExceeded:
			m.deliveries = append(m.deliveries, queue.NewDelivery{Event: e, Revision: r, ErrorCode: filter.CodeFailed, ErrorDetail: result.Detail})
		default:
			m.deliveries = append(m.deliveries, queue.NewDelivery{Event: e, Revision: r, OrderingKey: getOrderingKey(e, r), Prerendered: m.prerender(e, s, r)})
		}
	}
	for _, r := range unmatchable {
		m.deliveries = append(m.deliveries, queue.NewDelivery{Event: e, Revision: r, OrderingKey: getOrderingKey(e, r), NeedsMatch: true})
	}
	return m.deliveries, nil
}

// getOrderingKey returns "" for an unordered endpoint. Events without a key share the empty one.
func getOrderingKey(e *queue.Event, r *delivery.Revision) string {
	if !r.Settings.Ordered {
		return ""
	}
	return strconv.FormatInt(r.EndpointID, 10) + "/" + e.OrderingKey
}

func (m *matcher) prerender(e *queue.Event, s *subscriptions, r *delivery.Revision) []byte {
	if len(s.secrets) == 0 {
		return nil
	}
	secret, hasSecret := s.secrets[registry.SecretKey{Endpoint: r.EndpointID, Version: r.SecretVersion}]
	if prerenderer, ok := m.profiles[r.Profile].(profile.Prerenderer); ok && hasSecret {
		return prerenderer.Prerender(ids.Delivery{Event: e.ID, Endpoint: r.EndpointID}, r, &e.Event, secret)
	}
	return nil
}
