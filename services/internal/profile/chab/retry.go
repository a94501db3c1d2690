package chab

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// delays come between the five attempts.
var delays = [...]time.Duration{30 * time.Second, 90 * time.Second, 270 * time.Second, 810 * time.Second}

// jitterPermille leaves a little of the promised 15% for the time that starting an attempt takes.
const jitterPermille = 140

// DecideRetry implements profile.Profile. Every failure is retried alike, a send that was lost with its sender included.
func (Profile) DecideRetry(p delivery.Progress, o delivery.Outcome) delivery.RetryDecision {
	spent := p.Failures + p.Losses
	switch {
	case o.Succeeded():
		return delivery.RetryDecision{Status: delivery.Delivered}
	case spent >= len(delays):
		return delivery.RetryDecision{Status: delivery.DeadLettered}
	}
	return delivery.RetryDecision{Status: delivery.Failed, Delay: jittered(delays[spent], p.Delivery)}
}

// jittered scales a delay by a factor that depends on the endpoint and the event alone.
func jittered(delay time.Duration, d ids.Delivery) time.Duration {
	digest := sha256.Sum256(binary.AppendVarint(d.Event[:], d.Endpoint))
	permille := 1000 - jitterPermille + binary.BigEndian.Uint32(digest[:])%(2*jitterPermille+1)
	return delay / 1000 * time.Duration(permille)
}
