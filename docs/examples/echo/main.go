// Command echo is a host application with one operation, examples.echo, that gives its callers one-off callbacks
// through Hookwharf. It has one customer and keeps operations in memory; a real host authenticates its callers and
// emits in the transaction that ends the operation. See docs/chab.md.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

func main() {
	log.SetFlags(0)
	log.Fatal(run())
}

func run() error {
	h := &host{url: os.Getenv("HOOKWHARF_URL"), token: os.Getenv("HOOKWHARF_ADMIN_KEY")}
	address := flag.String("listen", "127.0.0.1:8090", "address to listen on")
	flag.StringVar(&h.team, "team", "123", "the customer's team, which is put on the plan chab-pro")
	flag.BoolVar(&h.promotional, "promotional", false, "run operations on free promotional credits")
	flag.DurationVar(&h.keep, "keep", time.Minute, "how long a result is kept before it expires")
	flag.Parse()
	if h.url == "" || h.token == "" {
		return errors.New("set HOOKWHARF_URL and HOOKWHARF_ADMIN_KEY; `hookwharf dev` writes both to its env file")
	}
	ctx := context.Background()
	if err := h.signUp(ctx); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/examples/echo", h.start)
	mux.HandleFunc("GET /v1/operations/{id}/result", h.result)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *address)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/v1/examples/echo\n", listener.Addr())
	return (&http.Server{Handler: mux, ReadTimeout: 10 * time.Second}).Serve(listener)
}

// signUp mirrors the customer's account in Hookwharf: a team, and the key that its operations belong to.
func (h *host) signUp(ctx context.Context) error {
	if err := h.call(ctx, http.MethodPut, "/admin/teams/"+h.team, object{"plan": "chab-pro"}, nil); err != nil {
		return err
	}
	var key struct{ Data struct{ ID string } }
	err := h.call(ctx, http.MethodPost, "/admin/teams/"+h.team+"/keys", object{"scopes": []string{"api:operations:read"}}, &key)
	h.keyID = key.Data.ID
	return err
}

type object = map[string]any

// refusal is an answer from Hookwharf that is not 2xx.
type refusal struct {
	status int
	body   json.RawMessage
}

func (r *refusal) Error() string { return fmt.Sprintf("Hookwharf answered %d: %s", r.status, r.body) }

func (h *host) call(ctx context.Context, method, path string, body object, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, h.url+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+h.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 != 2:
		return &refusal{response.StatusCode, text}
	case answer != nil:
		return json.Unmarshal(text, answer)
	}
	return nil
}
