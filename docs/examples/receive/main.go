// Command receive verifies webhooks and acts on each once, however often it arrives. WEBHOOK_SECRET is the endpoint's
// secret, and DATABASE_URL the receiver's own PostgreSQL.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/pkg/webhook/dedupe"
)

const schema = dedupe.Schema + "; CREATE TABLE IF NOT EXISTS example_jobs (body bytea NOT NULL)"

func main() {
	address := flag.String("addr", "127.0.0.1:4000", "where to listen")
	flag.Parse()
	if err := run(context.Background(), *address); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address string) error {
	verifier, err := webhook.NewStandard(os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		return fmt.Errorf("WEBHOOK_SECRET: %w", err)
	}
	db, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, schema); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/\n", listener.Addr())
	server := &http.Server{Handler: verifier.Middleware(enqueue(db)), ReadTimeout: 30 * time.Second}
	return server.Serve(listener)
}

// enqueue does little, so that the answer is quick: it leaves a job for a worker.
func enqueue(db *pgxpool.Pool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		message, _ := webhook.FromContext(ctx)
		err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
			first, err := dedupe.First(ctx, tx, "jobs", message.ID)
			if first {
				_, err = tx.Exec(ctx, "INSERT INTO example_jobs (body) VALUES ($1)", message.Body)
			}
			return err
		})
		if err != nil {
			log.Print(err)
			w.WriteHeader(http.StatusInternalServerError) // it will be sent again
		}
	}
}
