package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

type event = hookwharfv1.EmitRequest

// way is a way in. Each caller opens it once, and then sends `batch` events at a time.
type way struct {
	callers, batch int
	open           func(*run) func([]*event) error
}

var (
	byREST    = &way{64, 1, openREST}
	byNetHTTP = &way{64, 1, openNetHTTP}
	byBatches = &way{8, 100, openREST}
	byGRPC    = &way{64, 1, openGRPC}
	byStream  = &way{1, 1, openStream}
	bySQL     = &way{4, 1, openSQL}
)

// ways are the values of -way.
var ways = map[string]*way{
	"rest": byREST, "batch": byBatches, "grpc": byGRPC, "stream": byStream, "sql": {16, 1, openSQL}, "cli": {1, 1, openCommand},
}

// openREST has a connection of its own.
func openREST(r *run) func([]*event) error {
	client := &fasthttp.HostClient{Addr: strings.TrimPrefix(r.url, "http://"), ReadTimeout: harness.WaitTimeout, NoDefaultUserAgentHeader: true}
	r.t.Cleanup(client.CloseIdleConnections)
	var (
		request  fasthttp.Request
		response fasthttp.Response
		body     []byte
	)
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.SetContentType("application/json")
	request.Header.Set("Authorization", "Bearer "+r.key)
	single, batch := r.url+"/v1/events", r.url+"/v1/events/batch"
	return func(events []*event) error {
		if len(events) == 1 {
			request.SetRequestURI(single)
			body = load.AppendJSON(body[:0], events[0])
		} else {
			request.SetRequestURI(batch)
			body = load.AppendBatch(body[:0], events)
		}
		request.SetBodyRaw(body)
		if err := client.Do(&request, &response); err != nil {
			return err
		}
		if response.StatusCode() != fasthttp.StatusAccepted {
			return fmt.Errorf("an emit got %d: %s", response.StatusCode(), response.Body())
		}
		return nil
	}
}

// openNetHTTP is openREST with the standard library's client, for single events.
func openNetHTTP(r *run) func([]*event) error {
	client := r.newHTTPClient()
	return func(events []*event) error {
		return r.sendRequest(r.ctx, client, http.MethodPost, "/v1/events", r.key, load.AppendJSON(nil, events[0]))
	}
}

// openGRPC shares one connection among the callers, as an application would.
func openGRPC(r *run) func([]*event) error {
	client, ctx := hookwharfv1.NewEmitServiceClient(r.h.Conn), r.h.Context(r.key)
	return func(events []*event) error {
		_, err := client.Emit(ctx, events[0])
		return err
	}
}

func openStream(r *run) func([]*event) error {
	stream, err := hookwharfv1.NewEmitServiceClient(r.h.Conn).EmitStream(r.h.Context(r.key))
	require.NoError(r.t, err)
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			_, err = stream.Recv()
		}
		ended <- err
	}()
	return func(events []*event) error {
		err := stream.Send(events[0])
		if errors.Is(err, io.EOF) {
			return <-ended
		}
		return err
	}
}

func openSQL(r *run) func([]*event) error {
	conn := connect(r, r.databaseURL)
	return func(events []*event) error {
		_, err := conn.Exec(r.ctx, "SELECT hookwharf.emit($1::text)", string(load.AppendJSON(nil, events[0])))
		return err
	}
}

// openCommand writes lines to a running `hookwharf emit`.
func openCommand(r *run) func([]*event) error {
	command := r.h.Command("emit", "--file", "-")
	input, err := command.StdinPipe()
	require.NoError(r.t, err)
	harness.Background(r.t, command)
	var line []byte
	return func(events []*event) error {
		line = append(load.AppendJSON(line[:0], events[0]), '\n')
		_, err := input.Write(line)
		return err
	}
}

func connect(r *run, url string) *pgx.Conn {
	conn, err := pgx.Connect(context.Background(), url)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
