package delivery

import "time"

// Endpoint is an endpoint at its current revision, decrypted: all that its requests are rendered from. It is immutable.
type Endpoint struct {
	*Revision
	// Team is the team's public id.
	Team string
	// BlockedBelow: deliveries that were queued under a lower revision number are blocked.
	BlockedBelow int
	Deleted      bool
	// FailingSince is set while the endpoint is marked as failing.
	FailingSince *time.Time
	// Secrets are those that are stored, newest first.
	Secrets []StoredSecret
	// Headers are the custom headers and Basic authentication's: names and values, alternating.
	Headers []string
	// SensitiveValues are masked wherever a receiver's response is stored.
	SensitiveValues []string
	// Err is set if this process cannot read the revision or decrypt its secrets. The endpoint's deliveries then wait.
	Err error
}

// StoredSecret is a Secret with the time at which it stops signing, if it has one.
type StoredSecret struct {
	Secret
	ExpiresAt *time.Time
}

// AppendLiveSecrets appends the secrets that may sign at now. A callback's secret signs for as long as it is stored.
func (e *Endpoint) AppendLiveSecrets(live []Secret, now time.Time) []Secret {
	for _, secret := range e.Secrets {
		if e.OperationID != "" || secret.ExpiresAt == nil || secret.ExpiresAt.After(now) {
			live = append(live, secret.Secret)
		}
	}
	return live
}
