package registry

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
)

// The values of custom headers and the encrypted fields of settings are stored in the endpoint's row, so that a past
// revision retains no credential.
var (
	readSealedSettings = readStatement("SealedSettings")
	setSealedSettings  = writeStatement("SetSealedSettings")
	setSealedHeaders   = writeStatement("SetSealedHeaders")
)

// NewUnreadableError is the refusal to use or change an object that another build has written, for the given cause.
func NewUnreadableError(publicID string, cause error) error {
	return apierror.Conflict("configuration_unreadable",
		"this version of Hookwharf cannot use or change %s, because %s; upgrade every replica to the version that wrote it", publicID, cause)
}

// DecryptHeaders returns an endpoint's custom headers. sealed may be nil.
func DecryptHeaders(ring *keyring.Ring, endpoint int64, sealed []byte) (headers map[string]string, err error) {
	if sealed == nil {
		return nil, nil
	}
	plain, err := ring.Open(keyring.HeadersLabel(endpoint), sealed)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(plain, &headers) != nil { // the error could quote a value
		return nil, fmt.Errorf("the custom headers of endpoint %d are not a JSON object", endpoint)
	}
	return headers, nil
}

// SaveHeaders replaces an endpoint's custom headers. The same transaction must store a revision with their names.
func SaveHeaders(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, endpoint int64, headers map[string]string) error {
	return saveSealed(ctx, tx, ring, setSealedHeaders, keyring.HeadersLabel(endpoint), endpoint, headers)
}

// DecryptSettings adds the encrypted fields in sealed, which may be nil, to r.Settings. With an error of type
// *apierror.Error it has added those that this build knows.
func DecryptSettings(ring *keyring.Ring, r *delivery.Revision, sealed []byte) error {
	if sealed == nil {
		return nil
	}
	plain, err := ring.Open(keyring.SettingsLabel(r.EndpointID), sealed)
	if err != nil {
		return err
	}
	encrypted, err := delivery.ParseSettings(plain)
	r.Settings = r.Settings.WithEncrypted(encrypted)
	if err != nil {
		return NewUnreadableError(r.PublicID, err)
	}
	return nil
}

// LoadEncryptedSettings adds the encrypted fields to the settings of r, a current revision that was read under Lock.
func LoadEncryptedSettings(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, r *delivery.Revision) error {
	var sealed []byte
	if err := tx.QueryRow(ctx, readSealedSettings, r.EndpointID).Scan(&sealed); err != nil {
		return fmt.Errorf("read the encrypted settings: %w", err)
	}
	return DecryptSettings(ring, r, sealed)
}

// SaveEncryptedSettings replaces the stored encrypted fields by those of r.Settings. The same transaction must store r.
func SaveEncryptedSettings(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, r *delivery.Revision) error {
	return saveSealed(ctx, tx, ring, setSealedSettings, keyring.SettingsLabel(r.EndpointID), r.EndpointID, r.Settings.SelectEncrypted())
}

// saveSealed stores NULL for an empty object.
func saveSealed(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, sql, label string, endpoint int64, object any) error {
	plain, err := json.Marshal(object)
	if err != nil {
		return fmt.Errorf("encode %s: %w", label, err)
	}
	var sealed []byte
	if string(plain) != "{}" {
		sealed = ring.Seal(label, plain)
	}
	if _, err := tx.Exec(ctx, sql, endpoint, sealed); err != nil {
		return fmt.Errorf("store %s: %w", label, err)
	}
	return nil
}
