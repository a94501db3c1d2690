package event_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
)

func FuzzAPayloadIsValidWhenItIsUTF8AndJSON(f *testing.F) {
	for _, seed := range []string{`{"a":1,"a":"\u0000\ud800"}`, ` 1.10 `, `{} {}`, "\"\xff\"", "\ufeff{}", `"\u12"`, `[1,]`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		require.Equal(t, utf8.Valid(payload) && json.Valid(payload), event.ValidJSON(payload))
	})
}

func FuzzAValidEventHoldsOnlyTextThatPostgreSQLStores(f *testing.F) {
	f.Add("acme", "invoice.paid", "order:17")
	f.Add("_operator", "a..b", "\x00")
	f.Fuzz(func(t *testing.T, team, name, text string) {
		e := &hookwharfv1.EmitRequest{TeamId: team, Type: name, Data: []byte("1"), Tags: []string{text}, IdempotencyKey: text}
		if event.Validate(e) != nil {
			return
		}
		require.Regexp(t, `^[A-Za-z0-9.:-][\w.:-]{0,127}$`, team)
		require.Regexp(t, `^[\w-]+(\.[\w-]+)*$`, name)
		require.True(t, utf8.ValidString(text))
		require.NotContains(t, text, "\x00")
	})
}

func FuzzASignalIsRoutedByWhatAReceiverReads(f *testing.F) {
	for _, seed := range []string{
		`{"signal_type":"alert","to_ring":"ops","urgency":0.9}`, `{"to_ring":"a","to_\u0072ing":"b"}`, `{"urgency":1e999}`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		before := bytes.Clone(payload)
		if event.Validate(&hookwharfv1.EmitRequest{Signal: payload}) != nil {
			return
		}
		routed, bad := event.ParseChorus(event.Signal, payload)
		require.Nil(t, bad)
		require.Equal(t, before, payload)
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(payload, &members))
		for name, want := range map[string]string{"signal_type": routed.SignalType, "to_ring": routed.Ring} {
			var read string
			if members[name] != nil {
				require.NoError(t, json.Unmarshal(members[name], &read))
			}
			require.Equal(t, want, read)
		}
	})
}
