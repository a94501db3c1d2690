// Package profiles gathers the profiles that Hookwharf speaks.
package profiles

import (
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/chab"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
)

// Config is what an operator may change about them.
type Config struct {
	ChorusMaxAttempts int
}

// New returns them all.
func New(config Config) profile.Set {
	return profile.NewSet(standard.New(), chorus.New(config.ChorusMaxAttempts), chab.New())
}
