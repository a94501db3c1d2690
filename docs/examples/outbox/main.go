// Command outbox records a payment and emits its event in one transaction. HOOKWHARF_DATABASE_URL names the
// application's database: Hookwharf's own, or one that `hookwharf relay` serves.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/pkg/outbox"
)

const schema = "CREATE TABLE IF NOT EXISTS example_payments (id bigserial PRIMARY KEY, cents bigint NOT NULL)"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	db, err := pgx.Connect(ctx, os.Getenv("HOOKWHARF_DATABASE_URL"))
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	if _, err := db.Exec(ctx, schema); err != nil {
		return err
	}

	var eventID string
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		var payment int64
		if err := tx.QueryRow(ctx, "INSERT INTO example_payments (cents) VALUES (110) RETURNING id").Scan(&payment); err != nil {
			return err
		}
		eventID, err = outbox.Emit(ctx, tx, &outbox.Event{
			TeamId: "demo", Type: "payment.received", Data: fmt.Appendf(nil, `{"payment": %d, "total": 1.10}`, payment),
			Tags: []string{fmt.Sprint("payment:", payment)},
		})
		return err
	})
	if err != nil {
		return err
	}
	fmt.Println(eventID)
	return nil
}
