package main

import (
	"bytes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/load"
)

const payloadSize = 400

// team is a source of events. A topic is an event type, or for Chorus a ring.
type team struct {
	id, plan, profile string
	topics            []string
	events            *load.Events
}

var teams = []*team{
	newTeam("acme", "open", load.Standard, "invoice.paid", "invoice.sent"),
	newTeam("globex", "open", load.Standard, "invoice.paid", "invoice.sent"),
	newTeam("17", "chab-scale", load.Chab, "operation.succeeded", "operation.failed"),
	newTeam("18", "chab-scale", load.Chab, "operation.succeeded", "operation.failed"),
	newTeam("", "", load.Chorus, "ops", "dev"),
}

func newTeam(id, plan, profile string, topics ...string) *team {
	return &team{id, plan, profile, topics, load.NewEvents(profile, payloadSize)}
}

// eventOf makes an event from its mark alone, so that the receiver can make it again and compare.
func eventOf(mark load.Mark) (e *hookwharfv1.EmitRequest, from *team, topic string) {
	from = teams[mark.Number%uint64(len(teams))]
	topic = from.topics[mark.Number/uint64(len(teams))%uint64(len(from.topics))]
	e = from.events.New(from.id, mark)
	if from.profile == load.Chorus {
		e.Signal = bytes.Replace(e.GetSignal(), []byte(`"to_ring":"ops"`), []byte(`"to_ring":"`+topic+`"`), 1)
	} else {
		e.Type = topic
	}
	return e, from, topic
}
