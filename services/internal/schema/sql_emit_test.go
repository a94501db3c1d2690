package schema_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/pkg/outbox"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

type emitDB struct{ *postgres.Pool }

func newEmitDB(t *testing.T) emitDB {
	t.Helper()
	db := emitDB{pgtest.New(t)}
	_, err := db.Exec(t.Context(), "INSERT INTO hookwharf.teams (public_id, plan_id) VALUES ('acme', 'open')")
	require.NoError(t, err)
	return db
}

func (db emitDB) emit(text string) (id string, err error) {
	err = db.QueryRow(context.Background(), outbox.Statement, text).Scan(&id)
	return id, err
}

type emitted struct {
	TeamID   int64
	Type     string
	Payload  string
	Key      string
	Tags     []string
	Context  []byte
	Rejected string
}

// stored emits an event and reads its row back.
func (db emitDB) stored(t require.TestingT, prefix, text string) emitted {
	public, err := db.emit(text)
	require.NoError(t, err)
	id, ok := ids.ParseEvent(prefix, public)
	require.True(t, ok, public)
	row, err := postgres.One[emitted](context.Background(), db, `
		SELECT team_id, type, convert_from(payload, 'UTF8') AS payload, coalesce(idempotency_key, '') AS key, tags, context,
		       coalesce(rejected_code, '') AS rejected
		FROM hookwharf.events WHERE id = $1`, id)
	require.NoError(t, err)
	return row
}

func TestSQLEmitKeepsThePayloadsBytes(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	for _, payload := range []string{
		`{"z":1, "a":1.10,"id":9007199254740993,"h":"<a>&","s":"a\u0000b"}`,
		`{"\u0000":"\ud800 \udc00\ud800 \ud83d\ude00","a":1,"a":2}`,
		`["\\u0000","\\\u0000","~0~1~","\/~1","\u007e1","é😀"]`,
		"[\r\n\t1e999999999 ]", `"\u0041\n"`, `null`, `-0`, `true`, `""`,
	} {
		row := db.stored(t, ids.EventPrefix, `{"type":"a.b", "data" : `+payload+` ,"team_id":"acme"}`)
		require.Equal(t, payload, row.Payload)
		require.Empty(t, row.Rejected)
	}
	row := db.stored(t, ids.ChorusEventPrefix, `{"signal":{"id": "\u0000"},"approval":null,"tags":[],"team_id":""}`)
	require.Equal(t, emitted{TeamID: ids.ChorusTeam, Type: "signal", Payload: `{"id": "\u0000"}`}, row)
}

func TestSQLEmitReadsWhatTheGoHelperWrites(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	pieces := func(of ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(of), 0, 8), func(s []string) string { return strings.Join(s, "") })
	}
	escaped := pieces(`\\`, `\u0000`, `\ud800`, `\/`, `\"`, `u`, `~`, `0`, `1`, `é`, `/`, `0000`)
	text := pieces(`\`, `u0000`, `"`, `~`, `1`, `0`, `/`, `é`, "\u2028", `'`)
	count := 0
	property.Check(t, func(t *rapid.T) {
		count++
		e := &outbox.Event{
			TeamId: "acme", Type: "a.b", IdempotencyKey: fmt.Sprint(count, ":", text.Draw(t, "key")),
			Data:        fmt.Appendf(nil, `{"%s": ["%s"]}`, escaped.Draw(t, "name"), escaped.Draw(t, "value")),
			Tags:        []string{"t" + text.Draw(t, "tag")},
			OrderingKey: text.Draw(t, "ordering"), ProjectId: new(rapid.Int64().Draw(t, "project")),
		}
		encoded, err := outbox.Encode(e)
		require.NoError(t, err)
		row := db.stored(t, ids.EventPrefix, encoded)
		require.Equal(t, string(e.GetData()), row.Payload)
		require.Equal(t, e.GetIdempotencyKey(), row.Key)
		require.Equal(t, e.GetTags(), row.Tags)
		var routing event.Context
		require.NoError(t, json.Unmarshal(row.Context, &routing))
		require.Equal(t, event.ContextOf(e), routing)
	})
}

func TestSQLEmitRaisesForMalformedInputAndNamesTheField(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	with := func(fields string) string { return `{"team_id":"acme","type":"a","data":1,` + fields + `}` }
	for text, message := range map[string]string{
		`{"team_id":`: "invalid input syntax for type json",
		`[]`:          "must be a JSON object",
		`{}`:          "team_id must be",
		`{"team_id":"_operator","type":"a","data":1}`:           "team_id must be",
		`{"team_id":"acme\n","type":"a","data":1}`:              "team_id must be",
		`{"team_id":"acme","type":"a..b","data":1}`:             "type must be a dotted name",
		`{"team_id":"acme","type":"é","data":1}`:                "type must be a dotted name",
		`{"team_id":7.5,"type":"a","data":1}`:                   "team_id must be a string",
		`{"team_id":"acme","type":"a"}`:                         "data is required",
		`{"signal":{},"type":"a"}`:                              "signal may come with no other field",
		with(`"signal":{}`):                                     "signal may not come with data",
		with(`"team_id":"other"`):                               "team_id may appear only once",
		with(`"tgas":[]`):                                       "tgas is not a field",
		with(`"tags":"a"`):                                      "tags must be a list",
		with(`"tags":[["a"]]`):                                  "tags must be a list",
		with(`"tags":[""]`):                                     "tags must be a list",
		with(`"tags":["a\u0000"]`):                              "tags must be UTF-8 text",
		with(`"tags":["a\t","b"]`):                              "tags must be UTF-8 text",
		with(`"tags":["1","2","3","4","5","6"]`):                "tags may hold at most 5",
		with(`"idempotency_key":"\u0000"`):                      "idempotency_key must be UTF-8 text",
		with(`"project_id":1.5`):                                "project_id must be a 64-bit integer",
		with(`"project_id":9223372036854775808`):                "out of range",
		with(`"request_id":"` + strings.Repeat("é", 128) + `"`): "request_id may be at most 255 bytes",
	} {
		_, err := db.emit(text)
		require.ErrorContains(t, err, message, text)
		require.Equal(t, "22", postgres.State(err)[:2], text)
	}
	_, err := db.Exec(t.Context(), "SELECT hookwharf.emit(NULL)")
	require.ErrorContains(t, err, "must be a JSON object")
}

func TestSQLEmitHasTheServicesSizeLimits(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	for opening, limit := range map[string]int{
		`{"team_id":"acme","type":"a","data":`: event.MaxData,
		`{"signal":`:                           event.MaxChorusEvent - len(`{"signal":}`),
		`{"transition":`:                       event.MaxChorusEvent - len(`{"transition":}`),
	} {
		sized := func(size int) string { return opening + `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}}` }
		_, err := db.emit(sized(limit))
		require.NoError(t, err)
		_, err = db.emit(sized(limit + 1))
		require.ErrorContains(t, err, fmt.Sprintf("the limit is %d", limit))
		require.Equal(t, "54000", postgres.State(err))
	}
}

func TestSQLEmitKeepsWhatItCannotAcceptAsRejected(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	row := db.stored(t, ids.EventPrefix, `{"team_id":"nobody","type":"a","data":1,"tags":["order:17"]}`)
	require.Equal(t, "unknown_team", row.Rejected)
	require.Equal(t, ids.NoTeam, row.TeamID)
	require.Equal(t, []string{"order:17"}, row.Tags)
	require.JSONEq(t, `{"team_id":"nobody"}`, string(row.Context))

	first, err := db.emit(`{"team_id":"acme","type":"a","data":1,"idempotency_key":"k"}`)
	require.NoError(t, err)
	require.Equal(t, "idempotency_key_conflict",
		db.stored(t, ids.EventPrefix, `{"team_id":"acme","type":"a","data":2,"idempotency_key":"k"}`).Rejected)
	again, err := db.emit(`{"idempotency_key":"k", "data":1, "type":"a", "team_id":"acme", "tags":[], "request_id":""}`)
	require.NoError(t, err)
	require.Equal(t, first, again)
}

func TestSQLEmitRaisesWhileChorusAdmissionIsClosed(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	_, err := db.Exec(t.Context(), "UPDATE hookwharf.installation SET chorus_closed_by = 'webhook:bad'")
	require.NoError(t, err)
	_, err = db.emit(`{"signal":{}}`)
	require.ErrorContains(t, err, "webhook:bad")
	require.Equal(t, "55000", postgres.State(err))
	require.Empty(t, db.stored(t, ids.EventPrefix, `{"team_id":"acme","type":"a","data":1}`).Rejected)
}

func TestSQLEmitNeedsOnlyExecuteAndIgnoresTheCallersSearchPath(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	// Roles belong to the whole server, so this one never commits.
	tx, err := db.Begin(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, tx.Rollback(context.Background())) }()
	try := func(sql string) error {
		savepoint, err := tx.Begin(t.Context())
		require.NoError(t, err)
		defer func() { require.NoError(t, savepoint.Rollback(t.Context())) }()
		_, err = savepoint.Exec(t.Context(), "SET LOCAL ROLE emit_only; SET LOCAL search_path = shadow, pg_catalog; "+sql)
		return err
	}
	const emit = `SELECT hookwharf.emit('{"team_id":"acme","type":"a","data":1}')`
	_, err = tx.Exec(t.Context(), `
		CREATE ROLE emit_only;
		CREATE SCHEMA shadow;
		CREATE FUNCTION shadow.json_typeof(json) RETURNS text LANGUAGE sql AS $$ SELECT 'shadowed' $$;
		GRANT USAGE ON SCHEMA hookwharf, shadow TO emit_only`)
	require.NoError(t, err)
	require.ErrorContains(t, try(emit), "permission denied")

	_, err = tx.Exec(t.Context(), "GRANT EXECUTE ON FUNCTION hookwharf.emit(text) TO emit_only")
	require.NoError(t, err)
	require.NoError(t, try(emit))
	for _, sql := range []string{
		"SELECT FROM hookwharf.events", "SELECT FROM hookwharf.event_states", "SELECT FROM hookwharf.secrets",
		"DELETE FROM hookwharf.outbox",
		"SELECT hookwharf.append_events(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
		"SELECT hookwharf.reject_event(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
	} {
		require.ErrorContains(t, try(sql), "permission denied", sql)
	}
}

func TestSQLEmitStartsNoSubtransaction(t *testing.T) {
	t.Parallel()
	db := newEmitDB(t)
	tx, err := db.Begin(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, tx.Rollback(context.Background())) }()
	for _, team := range []string{"acme", "nobody"} {
		_, err := outbox.Emit(t.Context(), tx, &outbox.Event{TeamId: team, Type: "a", Data: []byte("1"), IdempotencyKey: "k"})
		require.NoError(t, err)
	}
	var own int
	require.NoError(t, tx.QueryRow(t.Context(),
		"SELECT count(*) FROM hookwharf.events WHERE xmin = pg_current_xact_id()::xid").Scan(&own))
	require.Equal(t, 2, own)
}
