package history

import (
	"fmt"
	"slices"
	"sort"
)

// Kind names a broken promise.
type Kind string

// What the checker looks for.
const (
	Lost            Kind = "an acknowledged event was lost"
	Unmatched       Kind = "an event went to an endpoint that did not match"
	Invented        Kind = "an event arrived that nobody emitted"
	TwoIDs          Kind = "one event has two ids"
	BadSignature    Kind = "a signature does not hold"
	AlteredPayload  Kind = "a payload was altered"
	AttemptRepeated Kind = "an attempt number was sent twice"
	Unfinished      Kind = "a delivery did not end"
)

// Violation is one broken promise.
type Violation struct {
	Kind   Kind
	Detail string
}

func (v Violation) String() string { return string(v.Kind) + ": " + v.Detail }

// Verdict is the checker's finding.
type Verdict struct {
	Violations   []Violation
	Acknowledged int // events
	Delivered    int // unique deliveries that the receiver accepted
	Duplicates   int // accepted requests beyond the first of each delivery
	DeadLettered int
	Blocked      int
}

// leastAttempts is how often a profile tries before it may give up on a receiver that answers only 2xx and 503.
var leastAttempts = map[string]int{"standard": 10, "chorus": 3, "chab": 5}

type deliveryKey struct {
	endpoint int
	number   uint64
}

// delivery gathers what is known of one event at one endpoint.
type delivery struct {
	requests, accepted int
	attempts           []int
	ending             *Ending
}

type checker struct {
	*History
	Verdict
	emits      map[uint64]*Emit
	ids        map[uint64]string
	deliveries map[deliveryKey]*delivery
}

// Check judges a history.
func Check(h *History) Verdict {
	c := &checker{History: h, emits: map[uint64]*Emit{}, ids: map[uint64]string{}, deliveries: map[deliveryKey]*delivery{}}
	for i := range h.Emits {
		emit := &h.Emits[i]
		c.emits[emit.Number] = emit
		if emit.EventID != "" {
			c.ids[emit.Number] = emit.EventID
			c.Acknowledged++
		}
	}
	for i := range h.Requests {
		c.checkRequest(&h.Requests[i])
	}
	c.checkEndings()
	for i := range h.Emits {
		c.checkNothingLost(&h.Emits[i])
	}
	return c.Verdict
}

func (c *checker) report(kind Kind, key deliveryKey, format string, args ...any) {
	where := fmt.Sprintf("event %d (%s) at endpoint %d: ", key.number, c.ids[key.number], key.endpoint)
	c.Violations = append(c.Violations, Violation{kind, where + fmt.Sprintf(format, args...)})
}

func (c *checker) delivery(key deliveryKey) *delivery {
	if c.deliveries[key] == nil {
		c.deliveries[key] = &delivery{}
	}
	return c.deliveries[key]
}

func (c *checker) checkRequest(r *Request) {
	key, endpoint, emit := deliveryKey{r.Endpoint, r.Number}, &c.Endpoints[r.Endpoint], c.emits[r.Number]
	if emit == nil {
		c.report(Invented, key, "it came as %s", r.EventID)
		return
	}
	if known, ok := c.ids[r.Number]; !ok {
		c.ids[r.Number] = r.EventID
	} else if known != r.EventID {
		c.report(TwoIDs, key, "it also came as %s", r.EventID)
	}
	first, last := endpoint.during(emit.Span)
	possible := endpoint.Changes[first:last]
	if endpoint.Team != emit.Team || !slices.ContainsFunc(possible, func(s Change) bool { return s.takes(emit) }) {
		c.report(Unmatched, key, "it was for %s of team %q", emit.Topic, emit.Team)
	}
	// Chorus signs with the secret of the event's time; the others may use a later one.
	signers := endpoint.Changes[first:]
	if endpoint.Profile == "chorus" {
		signers = possible
	}
	if !slices.ContainsFunc(signers, func(s Change) bool { return s.Secret == r.SignedWith }) {
		c.report(BadSignature, key, "no secret that could apply made it")
	}
	if r.Altered {
		c.report(AlteredPayload, key, "attempt %d", r.Attempt)
	}

	d := c.delivery(key)
	d.requests++
	if r.Attempt > 0 {
		if slices.Contains(d.attempts, r.Attempt) {
			c.report(AttemptRepeated, key, "attempt %d", r.Attempt)
		}
		d.attempts = append(d.attempts, r.Attempt)
	}
	if r.Accepted {
		if d.accepted++; d.accepted == 1 {
			c.Delivered++
		} else {
			c.Duplicates++
		}
	}
}

func (c *checker) checkEndings() {
	numbers := make(map[string]uint64, len(c.ids))
	for number, id := range c.ids {
		numbers[id] = number
	}
	for i := range c.Endings {
		ending := &c.Endings[i]
		number, known := numbers[ending.EventID]
		key := deliveryKey{ending.Endpoint, number}
		switch ending.Status {
		case Delivered:
		case DeadLettered:
			c.DeadLettered++
		case Blocked:
			c.Blocked++
		default:
			c.report(Unfinished, key, "%s is still %s", ending.EventID, ending.Status)
		}
		if known {
			c.delivery(key).ending = ending
		}
	}
	for key, d := range c.deliveries {
		switch {
		case d.ending == nil:
			c.report(Unfinished, key, "it was sent, and the service has no record of it")
		case d.requests > d.ending.Attempts:
			c.report(AttemptRepeated, key, "%d requests for %d attempts", d.requests, d.ending.Attempts)
		}
	}
}

func (c *checker) checkNothingLost(emit *Emit) {
	for i := range c.Endpoints {
		endpoint, key := &c.Endpoints[i], deliveryKey{i, emit.Number}
		if emit.EventID == "" || endpoint.Team != emit.Team {
			continue
		}
		first, last := endpoint.during(emit.Span)
		d := c.deliveries[key]
		switch {
		case d == nil:
			certain := first < last && endpoint.Changes[first].Ended <= emit.Began &&
				!slices.ContainsFunc(endpoint.Changes[first:last], func(s Change) bool { return !s.takes(emit) })
			if certain {
				c.report(Lost, key, "it matched, and has no delivery")
			}
		case d.accepted > 0 || d.ending == nil:
		case d.ending.Status == Delivered:
			c.report(Lost, key, "it counts as delivered, and the receiver never accepted it")
		case d.ending.Status == DeadLettered && d.ending.Attempts < leastAttempts[endpoint.Profile]:
			c.report(Lost, key, "it was given up after %d attempts", d.ending.Attempts)
		case d.ending.Status == Blocked && !endpoint.blocksAfter(first):
			c.report(Lost, key, "it was blocked without cause")
		}
	}
}

// during returns the range of changes that may have been in force at some moment of the span.
func (e *Endpoint) during(span Span) (first, last int) {
	answered := sort.Search(len(e.Changes), func(i int) bool { return e.Changes[i].Ended > span.Began })
	begun := sort.Search(len(e.Changes), func(i int) bool { return e.Changes[i].Began > span.Ended })
	return max(answered-1, 0), begun
}

// blocksAfter reports whether a later change blocked queued deliveries. Chorus never does.
func (e *Endpoint) blocksAfter(change int) bool {
	return e.Profile != "chorus" && slices.ContainsFunc(e.Changes[change:], func(s Change) bool { return s.Disabled })
}

func (s Change) takes(emit *Emit) bool { return !s.Disabled && slices.Contains(s.Topics, emit.Topic) }
