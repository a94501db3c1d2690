// Command baseline is what Hookwharf is measured against: the webhook sender that a good Go team would build on River.
// It keeps no attempt log and checks no key. Without a database it stores nothing, which shows the machine's limit.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const workers = 1000

// enqueue takes over the deliveries of one event.
type enqueue func(context.Context, []delivery) error

func main() {
	if err := run(); err != nil && !errors.Is(err, http.ErrServerClosed) {
		log.Fatal(err)
	}
}

func run() error {
	addr := flag.String("http", "127.0.0.1:8080", "where to take events")
	databaseURL := flag.String("database-url", "", "the PostgreSQL that holds the jobs; without one nothing is stored")
	endpoints := flag.String("endpoints", "", "comma-separated URLs, each of which gets every event")
	secret := flag.String("secret", "", "the whsec_ secret to sign with")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	out, err := newSender(*secret)
	if err != nil {
		return err
	}
	start := startInMemory
	if *databaseURL != "" {
		start = func(ctx context.Context, s *sender) (enqueue, error) { return startRiver(ctx, *databaseURL, s) }
	}
	queue, err := start(ctx, out)
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("POST /v1/events", emitHandler(strings.Split(*endpoints, ","), queue))
	server := &http.Server{Addr: *addr, Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.ListenAndServe()
}

func emitHandler(urls []string, queue enqueue) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var event struct {
			Type string          `json:"type"`
			Data json.RawMessage `json:"data"`
		}
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		id := "evt_" + rand.Text()
		body := `{"type":` + strconv.Quote(event.Type) + `,"timestamp":"` + time.Now().UTC().Format(time.RFC3339Nano) +
			`","data":` + string(event.Data) + `}`
		deliveries := make([]delivery, len(urls))
		for i, url := range urls {
			deliveries[i] = delivery{URL: url, EventID: id, Body: body}
		}
		if err := queue(r.Context(), deliveries); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_, _ = w.Write([]byte(`{"data":{"event":{"id":"` + id + `"}}}`))
	}
}
