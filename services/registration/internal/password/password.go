// Package password hashes and checks passwords with argon2id.
package password

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/argon2"

	"github.com/hookwharf/hookwharf/services/internal/fair"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

// The bounds of a password, in characters.
const (
	MinLength = 8
	MaxLength = 1024
)

const (
	saltSize = 16
	keySize  = 32
	// A hash is in the PHC string format: this, the salt, "$" and the key.
	costFormat = "$argon2id$v=19$m=%d,t=%d,p=%d$"
)

type cost struct {
	memoryKiB, passes uint32
	lanes             uint8
}

var (
	// OWASP's recommended minimum. A hash records its own cost, so this can rise.
	currentCost = cost{19 * 1024, 2, 1}
	// A hash takes 19 MiB and a core. Hashes use at most half of the cores, and teams take them round robin.
	hashSlots = fair.NewSemaphore[int64](fair.Limits{Capacity: min(max(runtime.GOMAXPROCS(0)/2, 1), 4), PerKey: 1, MaxWaiters: 64})
	// lastDuration is the duration of the latest hash, in nanoseconds.
	lastDuration atomic.Int64

	encoding     = base64.RawStdEncoding
	errMalformed = errors.New("a stored password hash is malformed")
)

// Hash returns the form in which a password is stored.
func Hash(ctx context.Context, teamID int64, password string) (string, error) {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	key, err := derive(ctx, teamID, password, salt, currentCost)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(costFormat, currentCost.memoryKiB, currentCost.passes, currentCost.lanes) +
		encoding.EncodeToString(salt) + "$" + encoding.EncodeToString(key), nil
}

// Matches reports whether hash was made from password. An empty hash matches nothing.
func Matches(ctx context.Context, teamID int64, hash, password string) (bool, error) {
	if hash == "" {
		return false, nil
	}
	var (
		c    cost
		rest string
	)
	if _, err := fmt.Sscanf(hash, costFormat+"%s", &c.memoryKiB, &c.passes, &c.lanes, &rest); err != nil {
		return false, errMalformed
	}
	saltText, keyText, _ := strings.Cut(rest, "$")
	salt, err := encoding.DecodeString(saltText)
	if err != nil || c.passes == 0 || c.lanes == 0 {
		return false, errMalformed
	}
	key, err := derive(ctx, teamID, password, salt, c)
	if err != nil {
		return false, err
	}
	return subtle.ConstantTimeCompare([]byte(encoding.EncodeToString(key)), []byte(keyText)) == 1, nil
}

// SimulateCheck takes as long as Matches, without the processor time. It is for a user that does not exist, so that the
// response time does not reveal that, and guesses at unknown addresses take no capacity from real users.
func SimulateCheck(ctx context.Context) error {
	duration := time.Duration(lastDuration.Load())
	if duration == 0 {
		_, err := Hash(ctx, 0, "")
		return err
	}
	wait.Sleep(ctx, duration)
	return ctx.Err()
}

func derive(ctx context.Context, teamID int64, password string, salt []byte, c cost) ([]byte, error) {
	if err := hashSlots.Acquire(ctx, teamID, 1); err != nil {
		return nil, err
	}
	defer hashSlots.Release(teamID, 1)
	defer func(start time.Time) { lastDuration.Store(int64(time.Since(start))) }(time.Now())
	return argon2.IDKey([]byte(password), salt, c.passes, c.memoryKiB, c.lanes, keySize), nil
}
