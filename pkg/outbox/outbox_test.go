package outbox_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/pkg/outbox"
)

func TestEncodeSplicesThePayloadIn(t *testing.T) {
	t.Parallel()
	for want, e := range map[string]*outbox.Event{
		`{"signal":{"z":1, "a":1.10}}`:          {Signal: []byte(`{"z":1, "a":1.10}`)},
		`{"signal":{},"idempotency_key":"k\""}`: {Signal: []byte(`{}`), IdempotencyKey: `k"`},
		`{"data":"<\u0000>","project_id":0,"team_id":"acme","type":"a.b","tags":["t"]}`: {
			TeamId: "acme", Type: "a.b", Data: []byte(`"<\u0000>"`), Tags: []string{"t"}, ProjectId: new(int64(0)),
		},
	} {
		encoded, err := outbox.Encode(e)
		require.NoError(t, err)
		require.Equal(t, want, encoded)
	}
}

func TestABadEventNeverReachesTheTransaction(t *testing.T) {
	t.Parallel()
	var bad *event.FieldError
	_, err := outbox.Emit(t.Context(), nil, &outbox.Event{TeamId: "acme", Type: "a", Data: []byte(`1,"team_id":"other"`)})
	require.ErrorAs(t, err, &bad)
	require.Equal(t, "data", bad.Field)
	_, err = outbox.EmitSQL(t.Context(), nil, nil)
	require.ErrorAs(t, err, &bad)
}

func FuzzNoFieldSpillsIntoAnother(f *testing.F) {
	f.Add([]byte(` {"a":1} `), `","team_id":"other`)
	f.Fuzz(func(t *testing.T, data []byte, key string) {
		encoded, err := outbox.Encode(&outbox.Event{TeamId: "acme", Type: "a", Data: data, IdempotencyKey: key})
		if err != nil {
			return
		}
		var read struct {
			Team string          `json:"team_id"`
			Key  string          `json:"idempotency_key"`
			Data json.RawMessage `json:"data"`
		}
		require.NoError(t, json.Unmarshal([]byte(encoded), &read))
		require.Equal(t, []string{"acme", key, strings.TrimSpace(string(data))}, []string{read.Team, read.Key, string(read.Data)})
	})
}
