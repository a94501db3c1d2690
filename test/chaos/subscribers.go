package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/chaos/history"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

// Each team's steady endpoints take every topic and only rotate their secrets. The restless ones also change their
// topics, and are disabled and enabled.
const steady, restless = 8, 2

// outlive is how long a call that got no answer could still be on its way.
const outlive = 45 * time.Second

type object = map[string]any

// subscriber owns one endpoint.
type subscriber struct {
	c        *cluster
	record   *recorder
	random   *rand.Rand
	team     *team
	index    int
	restless bool
	path     string
	state    history.Change
	calls    int
}

func subscribe(c *cluster, record *recorder) (all []*subscriber) {
	for _, team := range teams {
		if team.id != "" {
			c.Team(team.id, team.plan)
		}
		for i := range steady + restless {
			s := &subscriber{c: c, record: record, team: team, index: len(all), restless: i >= steady}
			s.random = rand.New(rand.NewPCG(*seed, uint64(1+s.index)))
			s.create()
			all = append(all, s)
		}
	}
	return all
}

func (s *subscriber) chorus() bool { return s.team.profile == load.Chorus }

func (s *subscriber) create() {
	s.path, s.state.Topics = "/v1/webhooks/endpoints", s.team.topics
	id, body := "data.endpoint.id", s.subscription()
	if s.chorus() {
		s.path, id = "/admin/webhooks", "data.id"
	}
	body["url"] = fmt.Sprintf("%s/%d", s.c.receiverURL, s.index)
	made, _ := s.call(http.MethodPost, s.path, body)
	s.path, s.state.Secret = s.path+"/"+made.String(id), made.String("data.secret")
	s.record.endpoint(made.String(id), history.Endpoint{Team: s.team.id, Profile: s.team.profile, Changes: []history.Change{s.state}})
}

func (s *subscriber) subscription() object {
	if s.chorus() {
		return object{"filters": object{"rings": s.state.Topics}, "active": !s.state.Disabled}
	}
	return object{"event_types": s.state.Topics, "enabled": !s.state.Disabled}
}

// keepChanging returns when ctx has ended and its last change is answered.
func (s *subscriber) keepChanging(ctx context.Context) {
	longest := 2 * time.Minute
	if s.restless {
		longest = 6 * time.Second
	}
	for rest := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest + time.Duration(s.random.Int64N(int64(longest)))):
		}
		rest = 0
		if !s.restless || s.random.IntN(10) == 0 {
			rotated, _ := s.call(http.MethodPost, s.path+"/rotate-secret", object{})
			s.state.Secret = rotated.String("data.secret")
		} else {
			s.state.Topics = pick(s.random, [][]string{s.team.topics, s.team.topics[:1], s.team.topics[1:]})
			s.state.Disabled = s.random.IntN(8) == 0
			// A Chorus update has no idempotency key, so an unanswered try must not overtake the next change.
			if _, tries := s.call(http.MethodPatch, s.path, s.subscription()); tries > 1 && s.chorus() {
				rest = outlive
			}
		}
		s.record.change(s.index, s.state)
	}
}

// call repeats a command under one idempotency key until it is answered, and notes its span in the state.
func (s *subscriber) call(method, path string, body object) (response *harness.Response, tries int) {
	s.calls++
	key := fmt.Sprintf("endpoint-%d-call-%d", s.index, s.calls)
	if s.chorus() && method == http.MethodPost {
		body["idempotency_key"] = key
	}
	s.state.Began = s.record.now()
	persist(s.c.t, func() (err error) {
		tries++
		client := s.c.gateways[rand.IntN(len(s.c.gateways))]
		if !s.chorus() {
			client = client.With("Hookwharf-Team", s.team.id).With("Idempotency-Key", key)
		}
		response, err = answer(client.Try(method, path, body))
		return err
	})
	s.state.Ended = s.record.now()
	return response, tries
}

// answer makes an error of a 503 or a 429, which a client should try again. Any other refusal fails the run.
func answer(response *harness.Response, err error) (*harness.Response, error) {
	switch {
	case err != nil:
		return nil, err
	case response.Status == http.StatusServiceUnavailable, response.Status == http.StatusTooManyRequests:
		return nil, fmt.Errorf("%d: %s", response.Status, response.Body)
	}
	return response.OK(), nil
}

// persist tries until it succeeds.
func persist(t *harness.Scope, try func() error) {
	deadline := time.Now().Add(3 * harness.WaitTimeout)
	for err := try(); err != nil; err = try() {
		require.True(t, time.Now().Before(deadline), "the service does not come back: %v", err)
		time.Sleep(200 * time.Millisecond)
	}
}
