package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// River's settings, tuned for rate and latency.
const (
	poolSize      = 24
	fetchCooldown = 2 * time.Millisecond
	// River sends no notification within the cooldown of the last one. At its default poll of a second, the last jobs of
	// a run could wait that long.
	fetchPollInterval = 20 * time.Millisecond
)

// startRiver works jobs until ctx ends.
func startRiver(ctx context.Context, databaseURL string, s *sender) (enqueue, error) {
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, fmt.Errorf("reading the database URL: %w", err)
	}
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return nil, fmt.Errorf("loading River's migrations: %w", err)
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, fmt.Errorf("migrating: %w", err)
	}

	kinds := river.NewWorkers()
	river.AddWorker(kinds, river.WorkFunc(func(ctx context.Context, job *river.Job[delivery]) error {
		return s.send(ctx, job.Args)
	}))
	client, err := river.NewClient(driver, &river.Config{
		FetchCooldown:     fetchCooldown,
		FetchPollInterval: fetchPollInterval,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
		Workers:           kinds,
	})
	if err != nil {
		return nil, fmt.Errorf("configuring River: %w", err)
	}
	return func(ctx context.Context, deliveries []delivery) error {
		jobs := make([]river.InsertManyParams, len(deliveries))
		for i, d := range deliveries {
			jobs[i].Args = d
		}
		_, err := client.InsertMany(ctx, jobs)
		return err
	}, client.Start(ctx)
}

// startInMemory hands deliveries straight to the workers, which live as long as the process.
func startInMemory(ctx context.Context, s *sender) (enqueue, error) {
	jobs := make(chan delivery, workers)
	for range workers {
		go func() {
			for d := range jobs {
				if err := s.send(ctx, d); err != nil {
					log.Print(err)
				}
			}
		}()
	}
	return func(_ context.Context, deliveries []delivery) error {
		for _, d := range deliveries {
			jobs <- d
		}
		return nil
	}, nil
}
