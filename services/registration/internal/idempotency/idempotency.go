// Package idempotency makes commands idempotent. A command's answer is committed with its effect, and a retry under the
// same actor, command and key gets that answer again. A receipt names a signing secret and never holds one.
package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

//go:embed idempotency.sql
var file string

var (
	statement       = postgres.Statements(file)
	findLive        = statement("FindLive")
	claimUnlessLive = statement("ClaimUnlessLive")
	complete        = statement("Complete")
)

// Store is where receipts are kept.
type Store struct {
	DB      *postgres.Pool
	Keyring *keyring.Ring
}

// Command is one call that may be retried.
type Command struct {
	// Actor, Name and Key are the receipt's scope. Without a Key the command just runs.
	Actor, Name, Key string
	// TeamID and Request, which names the target, must be the same in a retry.
	TeamID  int64
	Request proto.Message
	// Lifetime is how long the receipt lasts; 0 is for ever.
	Lifetime time.Duration
	// ConflictReason is the reason under which another request with this key is refused.
	ConflictReason string
	// Check, if set, runs before the transaction and not for a retry. Slow checks, such as resolving a name, go here.
	Check func() error
	// Reauthorize, if set, decides whether a retry may still have the answer about Subject.Endpoint.
	Reauthorize func(db postgres.Querier, endpoint int64) error
}

// Subject is the endpoint that an answer is about, if any, and the generation of the secret that goes with it, if any.
type Subject struct {
	Endpoint      int64
	SecretVersion int
}

type stored struct {
	Subject

	// Fingerprint is empty, and Sealed begins with it, except in a receipt that the first release stored.
	Fingerprint []byte
	Sealed      []byte
}

// Do runs a command in a transaction, at most once for its key. It returns the answer of that one run, and the secret
// that the run named, which is "" once it has been destroyed. The answer that run returns must hold no secret, and run
// must use no other connection than tx: retries that wait for it may hold all the rest.
func Do[A proto.Message](
	ctx context.Context, s Store, c Command, run func(tx pgx.Tx) (A, Subject, error),
) (answer A, secret string, err error) {
	fingerprint, err := c.fingerprint()
	if err != nil {
		return answer, "", err
	}
	if c.Key != "" {
		if answer, secret, err = recall[A](ctx, s.DB, s.Keyring, c, fingerprint); !errors.Is(err, pgx.ErrNoRows) {
			return answer, secret, err
		}
	}
	if c.Check != nil {
		if err := c.Check(); err != nil {
			return answer, "", err
		}
	}
	err = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		if c.Key != "" {
			tag, err := tx.Exec(ctx, claimUnlessLive, c.Actor, c.Name, c.Key, int64(c.Lifetime/time.Second))
			if err != nil {
				return fmt.Errorf("claim the idempotency key: %w", err)
			}
			if tag.RowsAffected() == 0 {
				answer, secret, err = recall[A](ctx, tx, s.Keyring, c, fingerprint)
				return err
			}
		}
		var subject Subject
		var err error
		if answer, subject, err = run(tx); err != nil {
			return err
		}
		if secret, err = subject.secret(ctx, tx, s.Keyring); err != nil || c.Key == "" {
			return err
		}
		return c.record(ctx, tx, s.Keyring, fingerprint, answer, subject)
	})
	return answer, secret, err
}

func (c Command) fingerprint() ([]byte, error) {
	request, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(fmt.Appendf(nil, "%d/", c.TeamID), c.Request)
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	digest := sha256.Sum256(request)
	return digest[:], nil
}

func (c Command) label() string { return keyring.ReceiptLabel(c.Actor, c.Name, c.Key) }

// record encrypts fingerprint together with answer. Unencrypted, the digest of a request that holds a password would
// allow offline guessing.
func (c Command) record(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, fingerprint []byte, answer proto.Message, about Subject) error {
	plain, err := proto.MarshalOptions{}.MarshalAppend(bytes.Clone(fingerprint), answer)
	if err != nil {
		return fmt.Errorf("encode the receipt: %w", err)
	}
	_, err = tx.Exec(ctx, complete, c.Actor, c.Name, c.Key, ring.Seal(c.label(), plain), about.Endpoint, about.SecretVersion)
	if err != nil {
		return fmt.Errorf("store the receipt: %w", err)
	}
	return nil
}

// recall answers from a receipt. It returns pgx.ErrNoRows when there is none.
func recall[A proto.Message](
	ctx context.Context, db postgres.Querier, ring *keyring.Ring, c Command, fingerprint []byte,
) (answer A, secret string, err error) {
	row, err := postgres.One[stored](ctx, db, findLive, c.Actor, c.Name, c.Key)
	if err != nil {
		return answer, "", fmt.Errorf("read the receipt: %w", err)
	}
	plain, err := ring.Open(c.label(), row.Sealed)
	if err != nil {
		return answer, "", err
	}
	if len(row.Fingerprint) == 0 {
		row.Fingerprint, plain = plain[:sha256.Size], plain[sha256.Size:]
	}
	if !bytes.Equal(row.Fingerprint, fingerprint) {
		return answer, "", apierror.Conflict(c.ConflictReason,
			"this idempotency key was used for a different request; use a new key for a new command")
	}
	if c.Reauthorize != nil {
		if err := c.Reauthorize(db, row.Endpoint); err != nil {
			return answer, "", err
		}
	}
	answer, _ = answer.ProtoReflect().Type().New().Interface().(A)
	if err := proto.Unmarshal(plain, answer); err != nil {
		return answer, "", fmt.Errorf("decode the receipt: %w", err)
	}
	secret, err = row.secret(ctx, db, ring)
	return answer, secret, err
}

func (s Subject) secret(ctx context.Context, db postgres.Querier, ring *keyring.Ring) (string, error) {
	if s.SecretVersion == 0 {
		return "", nil
	}
	return registry.Secret(ctx, db, ring, s.Endpoint, s.SecretVersion)
}
