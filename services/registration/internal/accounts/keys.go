package accounts

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed keys.sql
var keysFile string

var (
	keyStatement = postgres.Statements(keysFile)
	keyObject    = keyStatement("KeyObject") + "\n"
	oneKey       = keyObject + keyStatement("OneKey")
	pageOfKeys   = keyObject + keyStatement("PageOfKeys")
	insertKey    = keyStatement("InsertKey")
	revokeKey    = keyStatement("RevokeKeyIfLive")
)

// CreateKey implements the AccountService.
func (s *Service) CreateKey(ctx context.Context, r *hookwharfv1.CreateKeyRequest) (*hookwharfv1.Key, error) {
	it := ofInstallation(ctx, "key", ids.Random(auth.KeyIDPrefix))
	if err := cmp.Or(
		validate.Choice("role", r.GetRole(), string(auth.Admin), string(auth.Host), string(auth.Emitter), string(auth.Member)),
		validate.Name("name", r.GetName()),
		validate.Time("expires_at", r.GetExpiresAt()),
	); err != nil {
		return nil, err
	}
	key, token, err := mint[*hookwharfv1.Key](ctx, s.db, it, insertKey, oneKey, r.GetName(), nullable.Time(r.GetExpiresAt()), r.GetRole())
	if err != nil {
		return nil, err
	}
	key.Token = &token
	return key, nil
}

// GetKey implements the AccountService.
func (s *Service) GetKey(ctx context.Context, r *hookwharfv1.KeyRequest) (*hookwharfv1.Key, error) {
	it := ofInstallation(ctx, "key", r.GetId())
	return read[*hookwharfv1.Key](ctx, s.db, it, oneKey)
}

// ListKeys implements the AccountService.
func (s *Service) ListKeys(ctx context.Context, r *hookwharfv1.ListKeysRequest) (*hookwharfv1.ListKeysResponse, error) {
	keys, page, err := list(ctx, s.db, r, ageOf[string, *hookwharfv1.Key], pageOfKeys)
	return &hookwharfv1.ListKeysResponse{Keys: keys, Page: page}, err
}

// RevokeKey implements the AccountService.
func (s *Service) RevokeKey(ctx context.Context, r *hookwharfv1.KeyRequest) (*hookwharfv1.Key, error) {
	it := ofInstallation(ctx, "key", r.GetId())
	return revoke[*hookwharfv1.Key](ctx, s.receipts, r, it, revokeKey, oneKey)
}

// keyMessage is a Key or a TeamKey.
type keyMessage interface {
	proto.Message
	GetCreatedAt() *timestamppb.Timestamp
	GetExpiresAt() *timestamppb.Timestamp
}

// mint stores a new key. insert takes the subject, the token's hash, the actor, and then args.
func mint[M keyMessage](ctx context.Context, db *postgres.Pool, it subject, insert, one string, args ...any) (key M, token string, err error) {
	token = auth.NewToken()
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, insert, append(it.key(auth.Hash(token), it.actor), args...)...); err != nil {
			return fmt.Errorf("store the key: %w", err)
		}
		if key, err = read[M](ctx, tx, it, one); err != nil {
			return err
		}
		// created_at is the database's clock, which is also the one that expires keys.
		if expiry := key.GetExpiresAt(); expiry != nil && !expiry.AsTime().After(key.GetCreatedAt().AsTime()) {
			return apierror.Invalid("expires_at", "must be in the future; it is now %s", key.GetCreatedAt().AsTime().Format(time.RFC3339))
		}
		return it.record(ctx, tx, "created")
	})
	return key, token, err
}

// revoke answers a repeat as it did the first call.
func revoke[M proto.Message](ctx context.Context, receipts idempotency.Store, request proto.Message, it subject, update, one string) (M, error) {
	return idempotency.Mutate(ctx, receipts, request, nil, func(tx pgx.Tx) (key M, err error) {
		tag, err := tx.Exec(ctx, update, it.key()...)
		if err != nil {
			return key, fmt.Errorf("revoke the key: %w", err)
		}
		if key, err = read[M](ctx, tx, it, one); err != nil || tag.RowsAffected() == 0 {
			return key, err
		}
		return key, it.record(ctx, tx, "revoked")
	})
}

// age is the sort key of a list that has the newest first. A statement takes it as jsonb.
type age[I any] struct {
	At time.Time `json:"at"`
	ID I         `json:"id"`
}

func ageOf[I any, M interface {
	GetId() I
	GetCreatedAt() *timestamppb.Timestamp
}](row M) age[I] {
	return age[I]{row.GetCreatedAt().AsTime(), row.GetId()}
}
