package endpoints

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
	"github.com/hookwharf/hookwharf/services/registration/internal/settings"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

const (
	maxOverlapSeconds = 7 * 86400
	// maxLiveSecrets bounds the cost of signing: each live secret signs the whole body of every attempt.
	maxLiveSecrets = 10
)

var countLiveSecrets = statement("CountLiveSecrets")

// RotateEndpointSecret implements the EndpointService.
func (s *Service) RotateEndpointSecret(ctx context.Context, r *hookwharfv1.RotateEndpointSecretRequest) (*hookwharfv1.EndpointWithSecret, error) {
	v, command, err := access.Command(ctx, "endpoint.rotate_secret", r)
	if err != nil {
		return nil, err
	}
	return withSecret(idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.Endpoint, idempotency.Subject, error) {
		current, err := s.lock(ctx, tx, v, r.GetId())
		if err == nil {
			err = s.rotateOnRequest(ctx, tx, v, current, r)
		}
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		return s.answer(ctx, tx, current)
	}))
}

func (s *Service) rotateOnRequest(
	ctx context.Context, tx pgx.Tx, v access.Viewer, r *delivery.Revision, request *hookwharfv1.RotateEndpointSecretRequest,
) error {
	of, err := rules.ForProfile(s.profiles, r.Profile)
	if err != nil {
		return err
	}
	r.Settings, err = settings.Change{Request: request, Rules: of}.Apply(r.Settings)
	err = cmp.Or(
		of.RequireTunable("overlap_seconds", request.OverlapSeconds != nil),
		validate.Range("overlap_seconds", request.OverlapSeconds, 0, maxOverlapSeconds),
		err,
	)
	if err != nil {
		return err
	}
	overlap := of.SecretOverlap
	if request.OverlapSeconds != nil {
		overlap = time.Duration(request.GetOverlapSeconds()) * time.Second
	}
	if err := s.rotate(ctx, tx, r, of, request.Secret, request.Signature, overlap); err != nil {
		return err
	}
	if err := registry.Revise(ctx, tx, s.store.Keyring, s.profiles, r); err != nil {
		return err
	}
	return v.Audit(ctx, tx, "endpoint.secret_rotated", r.PublicID, "secret")
}

// rotate stores the next secret and points r at it. The caller revises.
func (s *Service) rotate(ctx context.Context, tx pgx.Tx, r *delivery.Revision, of *rules.Rules, own, signature *string, overlap time.Duration) error {
	secret, err := newSecret(r, of, own, signature)
	if err != nil {
		return err
	}
	if err := registry.ExpireSecrets(ctx, tx, r.EndpointID, r.SecretVersion, overlap); err != nil {
		return err
	}
	var live int
	if err := tx.QueryRow(ctx, countLiveSecrets, r.EndpointID).Scan(&live); err != nil {
		return fmt.Errorf("count the live secrets: %w", err)
	}
	if live >= maxLiveSecrets {
		return apierror.Conflict("too_many_secrets",
			"an endpoint may have at most %d live secrets; wait for an overlap to end, or on a standard endpoint rotate with overlap_seconds 0",
			maxLiveSecrets)
	}
	r.SecretVersion++
	return registry.AddSecret(ctx, tx, s.store.Keyring, r.EndpointID, r.SecretVersion, secret)
}

func signatureOf(r *delivery.Revision) string {
	return cmp.Or(r.Settings.Signature, delivery.SignatureHMAC)
}

// newSecret makes a secret for r's kind of signature, or else takes the caller's own, whose kind becomes r's and must
// be the signature that the caller asked for, if any.
func newSecret(r *delivery.Revision, of *rules.Rules, own, signature *string) (string, error) {
	switch {
	case own == nil && signatureOf(r) == delivery.SignatureEd25519:
		return webhook.NewSigningKey(), nil
	case own == nil:
		return webhook.NewSecret(), nil
	}
	if err := of.RequireTunable("secret", true); err != nil {
		return "", err
	}
	if err := webhook.CheckSecret(*own); err != nil {
		return "", apierror.Invalid("secret", "is not valid: %s", err)
	}
	r.Settings.Signature = delivery.SignatureHMAC
	if strings.HasPrefix(*own, webhook.SigningKeyPrefix) {
		r.Settings.Signature = delivery.SignatureEd25519
	}
	if signature != nil && *signature != r.Settings.Signature {
		return "", apierror.Invalid("secret", "is for %s, and signature is %s", r.Settings.Signature, *signature)
	}
	return *own, nil
}

// answer is the receipt of a command that issues r's secret.
func (s *Service) answer(ctx context.Context, tx pgx.Tx, r *delivery.Revision) (*hookwharfv1.Endpoint, idempotency.Subject, error) {
	endpoint, err := s.read(ctx, tx, r.EndpointID, false)
	return endpoint, idempotency.Subject{Endpoint: r.EndpointID, SecretVersion: r.SecretVersion}, err
}

// withSecret adds what the receiver verifies with. A private signing key never leaves the service.
func withSecret(endpoint *hookwharfv1.Endpoint, secret string, err error) (*hookwharfv1.EndpointWithSecret, error) {
	if err != nil {
		return nil, err
	}
	answer := &hookwharfv1.EndpointWithSecret{Endpoint: endpoint}
	if secret != "" {
		answer.Secret = cmp.Or(endpoint.PublicKey, &secret)
	}
	return answer, nil
}
