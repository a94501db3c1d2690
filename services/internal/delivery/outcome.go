package delivery

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// Status is how an attempt ended.
type Status string

// After Failed another attempt follows; the others end the delivery.
const (
	Delivered    Status = "delivered"
	Failed       Status = "failed"
	DeadLettered Status = "dead_lettered"
	Blocked      Status = "blocked"
)

// CodeLeaseExpired is the error code of a send that was lost with its sender.
const CodeLeaseExpired = "lease_expired"

// MaxLosses is how often a send that was lost with its sender is repeated outside a delivery's budget.
const MaxLosses = 10

// Progress is where a delivery stood when the attempt began.
type Progress struct {
	Delivery ids.Delivery
	Number   int // of this attempt
	Failures int // earlier failed attempts in the present budget
	Losses   int // earlier lost sends in the present budget
	Settings *Settings
	Now      time.Time
}

// Class is what an outcome means, whatever the transport.
type Class int

// The classes. The zero value is Retryable, which is also the class of a lost send.
const (
	// Retryable: the destination was not reached, or failed.
	Retryable Class = iota
	Success
	// Throttled: the destination works and asks for fewer requests.
	Throttled
	// Permanent: the destination works and rejected the message.
	Permanent
	// LocalFault: nothing was sent, because of a failure of ours. It costs no attempt, and no profile sees it.
	LocalFault
)

// Outcome is what came of an attempt.
type Outcome struct {
	Class Class
	// Overloaded: the failure suggests too many concurrent requests.
	Overloaded bool
	// Status is the transport's own code, or 0. The engine records it; only a profile interprets it.
	Status     int
	ErrorCode  string
	RetryAfter string
}

// Succeeded reports that the destination accepted the message.
func (o Outcome) Succeeded() bool { return o.Class == Success }

// Lost reports that the sender never told what happened.
func (o Outcome) Lost() bool { return o.ErrorCode == CodeLeaseExpired }

// Wait is what Retry-After asks for, at most limit. It is 0 for a header that is absent, malformed or in the past.
func (o Outcome) Wait(now time.Time, limit time.Duration) time.Duration {
	text := strings.TrimSpace(o.RetryAfter)
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, limit)
	}
	if date, err := http.ParseTime(text); err == nil {
		return min(max(date.Sub(now), 0), limit)
	}
	return 0
}

// RetryDecision is what follows an attempt.
type RetryDecision struct {
	Status Status
	Delay  time.Duration // until the next attempt, after Failed
	// Gone: the receiver asked for the endpoint to be disabled.
	Gone bool
}

// DecideLostRetry is the verdict on a lost send for a profile that does not charge it to the receiver.
func DecideLostRetry(p Progress) RetryDecision {
	if p.Losses >= MaxLosses {
		return RetryDecision{Status: DeadLettered}
	}
	return RetryDecision{Status: Failed}
}
