package app

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/schema"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

//go:embed app.sql
var file string

var (
	sqlKeyCheck        = postgres.Statements(file)("KeyCheck")
	sqlSetKeyCheckOnce = postgres.Statements(file)("SetKeyCheckOnce")
)

const (
	// How long a starting process waits for a database that is away: about as long as a failover takes.
	startTimeout    = 30 * time.Second
	startRetryDelay = 500 * time.Millisecond
)

// ErrWrongKey stops a process that could not read the stored secrets.
var ErrWrongKey = errors.New("HOOKWHARF_ENCRYPTION_KEYS lacks the key that this database's secrets are encrypted under; " +
	"add the key that the installation was first started with, or last rotated to")

// OpenDatabase connects, and checks that the schema is current and that the encryption keys are the database's.
func OpenDatabase(ctx context.Context, settings config.Config, logger *slog.Logger) (*postgres.Pool, *keyring.Ring, error) {
	ring, err := keyring.Parse(settings.EncryptionKeys)
	if err != nil {
		return nil, nil, err
	}
	pool, err := postgres.Open(ctx, settings.DatabaseURL, settings.DatabaseConnections)
	if err != nil {
		return nil, nil, err
	}
	err = AwaitDatabase(ctx, logger, func() error {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		if err := schema.Check(ctx, pool); err != nil {
			return err
		}
		return checkKey(ctx, pool, ring)
	})
	if err != nil {
		pool.Close()
		return nil, nil, err
	}
	return pool, ring, nil
}

// AwaitDatabase repeats try for a while, if it fails because the database is away.
func AwaitDatabase(ctx context.Context, logger *slog.Logger, try func() error) error {
	for started, tries := time.Now(), 0; ; tries++ {
		err := try()
		// A refused login or a missing database does not pass by itself.
		state := postgres.State(err)
		refused := strings.HasPrefix(state, "28") || strings.HasPrefix(state, "3D")
		if err == nil || refused || !postgres.Unavailable(err) || time.Since(started) > startTimeout {
			return err
		}
		if tries == 0 {
			logger.WarnContext(ctx, "waiting for the database", "error", err)
		}
		if !wait.Sleep(ctx, startRetryDelay) {
			return err
		}
	}
}

// checkKey leaves a sealed value on the first start, and opens it on every other.
func checkKey(ctx context.Context, db postgres.Querier, ring *keyring.Ring) error {
	var sealed []byte
	err := db.QueryRow(ctx, sqlKeyCheck).Scan(&sealed)
	if err == nil && sealed == nil {
		err = db.QueryRow(ctx, sqlSetKeyCheckOnce, ring.Seal(keyring.CheckLabel, []byte("hookwharf"))).Scan(&sealed)
	}
	if err != nil {
		return fmt.Errorf("check the encryption key: %w", err)
	}
	if _, err := ring.Open(keyring.CheckLabel, sealed); err != nil {
		return ErrWrongKey
	}
	return nil
}

// observePools reports the use of each service's pool.
func observePools(pools map[config.Role]*postgres.Pool) error {
	meter := otel.Meter("hookwharf")
	_, connectionsErr := meter.Int64ObservableGauge("hookwharf.database.connections",
		metric.WithDescription("Database connections in use, and the most that may be."),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			for role, pool := range pools {
				stat, name := pool.Stat(), attribute.String("pool", string(role))
				observer.Observe(int64(stat.AcquiredConns()), metric.WithAttributes(name, attribute.String("state", "used")))
				observer.Observe(int64(stat.MaxConns()), metric.WithAttributes(name, attribute.String("state", "limit")))
			}
			return nil
		}))
	_, waitErr := meter.Float64ObservableCounter("hookwharf.database.wait", metric.WithUnit("s"),
		metric.WithDescription("Time spent waiting for a database connection."),
		metric.WithFloat64Callback(func(_ context.Context, observer metric.Float64Observer) error {
			for role, pool := range pools {
				observer.Observe(pool.Stat().EmptyAcquireWaitTime().Seconds(), metric.WithAttributes(attribute.String("pool", string(role))))
			}
			return nil
		}))
	return errors.Join(connectionsErr, waitErr)
}
