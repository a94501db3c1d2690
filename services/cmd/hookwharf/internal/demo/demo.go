// Package demo shows a running service at work: a delivery, a failure with its retry, and a replay.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/listen"
)

const (
	eventType = "demo.invoice.paid"
	// patience is how long one step may take.
	patience     = 30 * time.Second
	pollInterval = 20 * time.Millisecond
)

// arrival is a request that waits for the demo to choose its answer.
type arrival struct {
	webhook.Message

	header http.Header
	answer chan<- int
}

type demo struct {
	service  *client.Client
	out      io.Writer
	endpoint *listen.Registration
	arrivals chan arrival
}

// Run registers a receiver of its own with the client's team, tells the story to out, and deletes the endpoint.
func Run(ctx context.Context, service *client.Client, listener net.Listener, out io.Writer) (err error) {
	url := "http://" + listener.Addr().String() + "/webhook"
	endpoint, err := listen.Register(ctx, service, &hookwharfv1.CreateEndpointRequest{
		Url: url, Description: new("hookwharf demo"),
		EventTypes:    &hookwharfv1.StringList{Values: []string{eventType}},
		RetrySchedule: &hookwharfv1.Int64List{Values: []int64{1, 5}},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, endpoint.Remove(ctx)) }()
	verifier, err := webhook.NewStandard(endpoint.Secret)
	if err != nil {
		return fmt.Errorf("read the endpoint's secret: %w", err)
	}
	d := &demo{service: service, out: out, endpoint: endpoint, arrivals: make(chan arrival)}
	d.say("Started a receiver at %s, and registered it for the team %s as %s.", url, endpoint.Team, endpoint.ID)

	story, end := context.WithCancel(ctx)
	defer end()
	var group errgroup.Group
	group.Go(func() error { return listen.Serve(story, listener, verifier.Middleware(http.HandlerFunc(d.receive))) })
	err = d.tell(story)
	end()
	return errors.Join(err, group.Wait())
}

func (d *demo) receive(w http.ResponseWriter, r *http.Request) {
	message, _ := webhook.FromContext(r.Context())
	answer := make(chan int, 1)
	select {
	case d.arrivals <- arrival{message, r.Header, answer}:
		w.WriteHeader(<-answer)
	case <-r.Context().Done():
	}
}

func (d *demo) tell(ctx context.Context) error {
	for _, step := range []func(context.Context) error{d.deliver, d.retry, d.replay} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	attempts, err := d.settled(ctx, 4)
	if err != nil {
		return err
	}
	d.say("\nThe service has a record of each attempt:\n")
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "   EVENT\tATTEMPT\tREPLAY\tSTATUS\tRESPONSE")
	for _, a := range slices.Backward(attempts) {
		_, _ = fmt.Fprintf(table, "   %s\t%d\t%t\t%s\t%d\n", a.GetEventId(), a.GetAttempt(), a.GetReplay(), a.GetStatus(), a.GetResponseStatus())
	}
	return table.Flush()
}

func (d *demo) deliver(ctx context.Context) error {
	d.say("\n1. A delivery")
	id, began, err := d.emit(ctx, `{"invoice": "inv-17", "total": 1.10}`)
	if err != nil {
		return err
	}
	got, err := d.expect(ctx, id, began, http.StatusOK)
	if err != nil {
		return err
	}
	d.say("")
	for _, name := range []string{"webhook-id", "webhook-timestamp", "webhook-signature"} {
		d.say("     %s: %s", name, got.header.Get(name))
	}
	d.say("     %s", got.Body)
	return nil
}

func (d *demo) retry(ctx context.Context) error {
	d.say("\n2. A failure and its retry (this endpoint waits about a second)")
	id, began, err := d.emit(ctx, `{"invoice": "inv-18", "total": 250.00}`)
	if err == nil {
		_, err = d.expect(ctx, id, began, http.StatusInternalServerError)
	}
	if err == nil {
		_, err = d.expect(ctx, id, began, http.StatusOK)
	}
	return err
}

func (d *demo) replay(ctx context.Context) error {
	d.say("\n3. A replay of the first event: the same webhook-id, so that a receiver can tell")
	attempts, err := d.settled(ctx, 3)
	if err != nil {
		return err
	}
	first, began := attempts[len(attempts)-1], time.Now()
	if _, err := d.service.Replays.ReplayDelivery(ctx, &hookwharfv1.ReplayDeliveryRequest{Id: first.GetId()}); err != nil {
		return fmt.Errorf("replay: %w", err)
	}
	d.say("   replayed %s", first.GetEventId())
	_, err = d.expect(ctx, first.GetEventId(), began, http.StatusOK)
	return err
}

func (d *demo) emit(ctx context.Context, data string) (id string, began time.Time, err error) {
	began = time.Now()
	accepted, err := d.service.Emit(ctx, &hookwharfv1.EmitRequest{TeamId: d.endpoint.Team, Type: eventType, Data: []byte(data)})
	if err != nil {
		return "", began, fmt.Errorf("emit: %w", err)
	}
	d.say("   emitted  %s  %s", accepted.GetEvent().GetId(), data)
	return accepted.GetEvent().GetId(), began, nil
}

// expect answers the next request for an event with status. Another demo's events are accepted and passed over.
func (d *demo) expect(ctx context.Context, id string, since time.Time, status int) (arrival, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("nothing arrived in %s; check that a sender is running and can reach this machine, and that the team is not paused", patience))
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return arrival{}, context.Cause(ctx)
		case got := <-d.arrivals:
			if got.ID != id {
				got.answer <- http.StatusOK
				continue
			}
			got.answer <- status
			d.say("   received %s  after %s, signature verified, answered %d", id, time.Since(since).Round(time.Millisecond), status)
			return got, nil
		}
	}
}

// settled returns the endpoint's attempts, newest first, once at least count have ended.
func (d *demo) settled(ctx context.Context, count int) ([]*hookwharfv1.Delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; ; time.Sleep(pollInterval) {
		page, err := d.service.Deliveries.ListDeliveries(ctx, &hookwharfv1.ListDeliveriesRequest{EndpointId: d.endpoint.ID})
		if err != nil {
			return nil, fmt.Errorf("list the attempts: %w", err)
		}
		ended := slices.DeleteFunc(page.GetDeliveries(), func(a *hookwharfv1.Delivery) bool { return a.GetFinishedAt() == nil })
		if len(ended) >= count {
			return ended, nil
		}
	}
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }
