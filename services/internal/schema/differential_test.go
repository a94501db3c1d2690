package schema_test

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

func quote(text string) string { return `"` + text + `"` }

// Any field may get one of these values, most of which are invalid for most fields.
var unusualValues = []string{
	`null`, `""`, `true`, `7`, `-0`, `-12`, `1.0`, `1e2`, `1e12`, `9223372036854775807`, `9223372036854775808`, `"7"`,
	`{}`, `{"a":1}`, `[]`, `[""]`, `[null]`, `[1]`, `[["a"]]`, `["a","a"]`, `["1","2","3","4","5"]`, `["1","2","3","4","5","6"]`,
	`["é"]`, `["\u0085"]`, `["a\u0000"]`, `["\\u0000"]`, `["}"]`, `["\ud800"]`, "[" + quote(strings.Repeat("a", 256)) + "]",
	`"_a"`, `"a b"`, `" "`, `"a..b"`, `"a./b"`, `"a/"`, `":a"`, `"a::b"`, `"https://a.b/c"`, `"a\n"`, `"\u0061"`, `"a\/b"`, `"a\"b"`,
	`"a\\"`, `"é"`, `"\u00e9"`, `"\u007f"`, "\"\x7f\"", `"\u0085"`, "\"\u009f\"", "\"\u00a0\"", `"\u0000"`, `"\\u0000"`, `"\ud800"`,
	`"\ud83d\ude00"`, `"~1"`, `"{"`, `"}"`, `"{a}"`, `"\"data\":{"`, `"data"`,
	quote(strings.Repeat("a", 128)), quote(strings.Repeat("a", 129)), quote(strings.Repeat("a", 255)), quote(strings.Repeat("a", 256)),
	quote(strings.Repeat("é", 127)), quote(strings.Repeat("é", 128)), strings.Repeat("1", 129),
	`01`, `"a`, `{"a":}`, `{"a":1}}`, `'a'`, "\"\t\"",
}

// drawEvent returns a valid event with up to two mutations.
func drawEvent(t *rapid.T) string {
	type member struct{ name, value string }
	pick := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(t, label) }
	optional := []member{
		{"idempotency_key", `"key-1"`}, {"tags", `["order:17", "a b"]`}, {"ordering_key", `"o"`}, {"request_id", `"r 1"`},
		{"operation_id", `"op_1"`}, {"project_id", `7`}, {"connection_id", `"c"`}, {"capability", `"a.read"`}, {"owner_key_id", `"k"`},
	}
	members := []member{
		{"team_id", pick("team", `"acme"`, `"acme"`, `"nobody"`, `17`)},
		{"type", pick("type", `"a.b"`, `"orders/create"`, `"jira:issue_updated"`)},
		{"data", pick("data", `{}`, `{"a": {"data":{"b":"}"}}, "é":"\u0000\ud800"}`, "{\n\"a\":1.10 }", `[{}]`, `"{}"`)},
	}
	if rapid.IntRange(0, 5).Draw(t, "kind") == 5 {
		members = []member{{pick("chorus", "signal", "transition", "approval"), `{"data":{}}`}}
	}
	members = append(members, rapid.SliceOfNDistinct(rapid.SampledFrom(optional), 0, 3, rapid.ID).Draw(t, "optional")...)
	for range rapid.IntRange(0, 2).Draw(t, "mutations") {
		target := &members[rapid.IntRange(0, len(members)-1).Draw(t, "member")]
		switch pick("mutation", "value", "value", "value", "name", "repeat") {
		case "value":
			target.value = pick("value", unusualValues...)
		case "name":
			target.name = pick("name", "data", "signal", "type", "tags", "other", `x\"data`, `d\u0061ta`, `t\u0079pe`, `\u0000`, "")
		default:
			members = append(members, member{target.name, pick("repeated", target.value, "true", "null", "1e12")})
		}
	}
	space := pick("space", "", "", " ", "\n\t")
	var texts []string
	for _, m := range rapid.Permutation(members).Draw(t, "order") {
		texts = append(texts, quote(m.name)+":"+space+m.value)
	}
	padding := pick("padding", "", "", " ", "\n")
	return padding + "{" + space + strings.Join(texts, ","+space) + space + "}" + padding + pick("suffix", "", "", "", "", "", "", "", "", "}", "x")
}

type readEvent struct {
	Team, Type, Key string
	Payload         []byte
	Tags            []string
	Context         []byte
}

// readEventInGo is the service's reading of text, without the checks inside a Chorus payload, which SQL leaves to it.
func readEventInGo(text string) (*hookwharfv1.EmitRequest, error) {
	request := &hookwharfv1.EmitRequest{}
	if err := restjson.Unmarshal([]byte(text), request); err != nil {
		return nil, err
	}
	invalid := event.Validate(request)
	if kind, payload := event.Payload(request); invalid != nil && kind != "data" {
		if _, inPayload := event.ParseChorus(kind, payload); inPayload != nil && *inPayload == *invalid {
			return request, nil
		}
	}
	if invalid != nil {
		return nil, invalid
	}
	return request, nil
}

func TestReadEvent_AgreesWithGoValidation(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	const eventsPerCheck = 30
	validCount, invalidCount := 0, 0
	property.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(rapid.Custom(drawEvent), eventsPerCheck, eventsPerCheck).Draw(t, "events") {
			expected, goErr := readEventInGo(text)
			actual, sqlErr := postgres.One[readEvent](context.Background(), db,
				"SELECT team, type, coalesce(key, '') AS key, payload, tags, context FROM hookwharf.read_event($1)", text)
			if goErr != nil {
				invalidCount++
				require.True(t, strings.HasPrefix(postgres.State(sqlErr), "22"), "%s\nGo: %v\nSQL: %v", text, goErr, sqlErr)
				continue
			}
			validCount++
			require.NoError(t, sqlErr, text)
			kind, payload := event.Payload(expected)
			var routing event.Context
			if actual.Context != nil {
				require.NoError(t, json.Unmarshal(actual.Context, &routing), text)
				require.NotZero(t, routing, text)
			}
			require.Equal(t, event.ContextOf(expected), routing, text)
			require.Equal(t, readEvent{
				Team: cmp.Or(expected.GetTeamId(), "_chorus"), Type: cmp.Or(expected.GetType(), kind), Key: expected.GetIdempotencyKey(),
				Payload: payload, Tags: append([]string(nil), expected.GetTags()...), Context: actual.Context,
			}, actual, text)
		}
	})
	require.Greater(t, min(validCount, invalidCount), (validCount+invalidCount)/5, "the generator covers both outcomes")
}

// Each event is stored twice, in transactions that are rolled back, so both ways see the same state.
func TestEmit_WritesSameRowsAsAppendEvents(t *testing.T) {
	t.Parallel()
	db, ctx := newEmitDB(t), t.Context()
	_, err := db.Exec(ctx, `INSERT INTO hookwharf.endpoints (public_id, team_id, profile, revision, operation_id)
		SELECT 'callback', id, 'chab', 1, 'op_1' FROM hookwharf.teams WHERE public_id = 'acme';
		UPDATE hookwharf.teams SET registry_version = 5`)
	require.NoError(t, err)
	const selectRows = `
		SELECT concat_ws(E'\n',
			(SELECT to_jsonb(e) - '{id,seq,created_at,expires_at,purge_at}'::text[] || jsonb_build_array(
				expires_at - created_at, purge_at - created_at, hookwharf.event_id_floor(created_at)::text LIKE left(id::text, 15) || '%')
			 FROM hookwharf.events e WHERE id = $1),
			(SELECT to_jsonb(o) - '{event_id,seq,xid}'::text[] FROM hookwharf.outbox o JOIN hookwharf.events e USING (seq) WHERE e.id = $1 AND o.event_id = $1),
			(SELECT to_jsonb(k) - '{event_id,expires_at}'::text[] || to_jsonb(k.expires_at - e.created_at)
			 FROM hookwharf.idempotency_keys k JOIN hookwharf.events e ON e.id = k.event_id WHERE e.id = $1),
			(SELECT count(*) FROM hookwharf.events), (SELECT count(*) FROM hookwharf.outbox), (SELECT count(*) FROM hookwharf.idempotency_keys))`
	store := func(t *rapid.T, sql, text string) (rows string) {
		tx, err := db.Begin(ctx)
		require.NoError(t, err)
		defer func() { require.NoError(t, tx.Rollback(ctx)) }()
		var id [16]byte
		if err := tx.QueryRow(ctx, sql, text).Scan(&id); err != nil {
			return err.Error()
		}
		require.NoError(t, tx.QueryRow(ctx, selectRows, id).Scan(&rows))
		return rows
	}
	expireKeys := func() { pgtest.MoveTime(t, db.Pool, 8*24*time.Hour) }
	property.Check(t, func(t *rapid.T) {
		_, err := db.Exec(ctx, "UPDATE hookwharf.installation SET chorus_closed_by = CASE WHEN $1 THEN 'webhook:bad' END", rapid.Bool().Draw(t, "closed"))
		require.NoError(t, err)
		if rapid.IntRange(0, 9).Draw(t, "expire") == 9 {
			expireKeys()
		}
		for _, text := range rapid.SliceOfN(rapid.Custom(drawEvent), 4, 4).Draw(t, "events") {
			const emit = "SELECT right(hookwharf.emit($1), 32)::uuid"
			const appendEvent = "SELECT hookwharf.append_or_reject_event(team, type, payload, key, tags, context) FROM hookwharf.read_any_event($1)"
			require.Equal(t, store(t, appendEvent, text), store(t, emit, text), text)
			// A committed event with a key makes the next round a duplicate, and later events conflicts.
			if _, err := db.emit(text); err == nil {
				require.Equal(t, store(t, appendEvent, text), store(t, emit, text), text)
			}
		}
	})
}
