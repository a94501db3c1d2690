package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/hookwharf/hookwharf/services/internal/ascii"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

const (
	keyPrefix     = "hwk_"
	sessionPrefix = "hws_"
	linkPrefix    = "hwl_"
	// minToken is the length of what NewToken returns.
	minToken = len(keyPrefix) + 26
)

// KeyIDPrefix begins a key's public id.
const KeyIDPrefix = "key_"

// ErrBadToken refuses an admin key that the operator chose.
var ErrBadToken = errors.New("an admin key is hwk_ followed by at least 26 random characters, without spaces")

// NewToken returns a fresh API key.
func NewToken() string { return ids.Random(keyPrefix) }

// NewSessionToken returns a fresh credential for a dashboard session.
func NewSessionToken() string { return ids.Random(sessionPrefix) }

// NewLinkToken returns a fresh secret for a sign-in link.
func NewLinkToken() string { return ids.Random(linkPrefix) }

// Hash is the form in which a token is stored. Tokens are random, so a fast hash is enough.
func Hash(token string) []byte {
	hash := sha256.Sum256([]byte(token))
	return hash[:]
}

// CheckToken returns ErrBadToken unless token has the shape of an API key.
func CheckToken(token string) error {
	if !strings.HasPrefix(token, keyPrefix) || len(token) < minToken ||
		!ascii.Visible(token) {
		return ErrBadToken
	}
	return nil
}

// EnsureAdminKey makes token an admin key unless it is already known. One that was revoked stays revoked.
func EnsureAdminKey(ctx context.Context, db postgres.Querier, token string) error {
	if err := CheckToken(token); err != nil {
		return err
	}
	if _, err := db.Exec(ctx, ensureKey, ids.Random(KeyIDPrefix), Hash(token)); err != nil {
		return fmt.Errorf("store the admin key: %w", err)
	}
	return nil
}
