package engine_test

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// seedTeams creates teams whose endpointCount endpoints all send to url, and returns their ids. It inserts the endpoints
// by SQL, which is much faster than the API.
func (f *fixture) seedTeams(teamCount, endpointCount int, url string) (teams []string) {
	f.t.Helper()
	templateID, secret := f.Team("template", "open").Subscribe(url)
	for i := range teamCount {
		teams = append(teams, fmt.Sprint("seeded-", i))
	}
	endpointIDs := queryValue[[]int64](f, `
		WITH team AS (
			INSERT INTO hookwharf.teams (public_id, plan_id, registry_version) SELECT unnest($1::text[]), 'open', 1 RETURNING id
		), endpoint AS (
			INSERT INTO hookwharf.endpoints (public_id, team_id, profile, revision)
			SELECT 'ep_' || md5(team.id || '/' || n), team.id, 'standard', 1 FROM team, generate_series(1, $2) n RETURNING id, team_id
		), revision AS (
			INSERT INTO hookwharf.revisions (endpoint_id, revision, team_id, from_version, enabled, url, secret_version, settings)
			SELECT id, 1, team_id, 1, true, $3, 1, '{"timeout_seconds":60}' FROM endpoint
		)
		SELECT array_agg(id) FROM endpoint`, teams, endpointCount, url)

	// A sealed secret is the key's id and the AES-GCM ciphertext, which authenticates the endpoint's id.
	key, err := base64.StdEncoding.DecodeString(f.EncryptionKey)
	require.NoError(f.t, err)
	block, err := aes.NewCipher(key)
	require.NoError(f.t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	require.NoError(f.t, err)
	keyID := queryValue[[]byte](f, `SELECT substr(sealed, 1, length(sealed) - $2) FROM hookwharf.secrets
		WHERE endpoint_id = (SELECT id FROM hookwharf.endpoints WHERE public_id = $1)`, templateID, len(secret)+aead.Overhead())
	_, err = f.DB.CopyFrom(f.t.Context(), pgx.Identifier{"hookwharf", "secrets"}, []string{"endpoint_id", "version", "sealed"},
		pgx.CopyFromSlice(len(endpointIDs), func(i int) ([]any, error) {
			label := fmt.Appendf(nil, "secret/%d/1", endpointIDs[i])
			return []any{endpointIDs[i], 1, aead.Seal(append([]byte(nil), keyID...), nil, []byte(secret), label)}, nil
		}))
	require.NoError(f.t, err)
	return teams
}

// emitBySQL commits eventCount events for each of teams to the outbox.
func (f *fixture) emitBySQL(eventCount int, teams ...string) {
	f.t.Helper()
	f.execSQL(`SELECT hookwharf.emit(json_build_object('team_id', team, 'type', 'invoice.paid', 'data', n)::text)
		FROM unnest($1::text[]) team, generate_series(1, $2) n`, teams, eventCount)
}

// seedOutbox is emitBySQL for a large eventCount.
func (f *fixture) seedOutbox(eventCount int, team string) {
	f.t.Helper()
	f.execSQL(`WITH event AS (
			INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, payload)
			SELECT hookwharf.new_event_id(now()), id, nextval('hookwharf.event_seq'), registry_version, now(),
			       now() + interval '30 days', now() + interval '30 days', 1, 'invoice.paid', '1'
			FROM hookwharf.teams, generate_series(1, $2) WHERE public_id = $1
			RETURNING id, team_id, seq
		)
		INSERT INTO hookwharf.outbox (team_id, seq, event_id, judged) SELECT team_id, seq, id, true FROM event`, team, eventCount)
}

// sumMetric returns the sum, over the running materializers, of the samples of name whose labels include label.
func (f *fixture) sumMetric(name, label string) (sum float64) {
	f.t.Helper()
	sample := regexp.MustCompile(`(?m)^` + name + `\{.*` + regexp.QuoteMeta(label) + `.*\} (\S+)$`)
	for _, process := range f.Processes(harness.Materializer) {
		_, page := harness.Probe(process.MetricsURL + "/metrics")
		for _, match := range sample.FindAllStringSubmatch(page, -1) {
			value, err := strconv.ParseFloat(match[1], 64)
			require.NoError(f.t, err)
			sum += value
		}
	}
	return sum
}

// createTrigger runs the PL/pgSQL statement body before each row of operation on table, until dropTrigger is called.
func (f *fixture) createTrigger(operation, table, body string) (dropTrigger func()) {
	f.t.Helper()
	f.execSQL(fmt.Sprintf(`CREATE FUNCTION hookwharf.fault_%[2]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %[3]s; RETURN coalesce(NEW, OLD); END $$;
		CREATE TRIGGER fault BEFORE %[1]s ON hookwharf.%[2]s FOR EACH ROW EXECUTE FUNCTION hookwharf.fault_%[2]s()`, operation, table, body))
	return func() { f.execSQL("DROP FUNCTION hookwharf.fault_" + table + " CASCADE") }
}

// killMaterializer kills the only materializer and expires its heartbeat, which does not follow MoveTime.
func (f *fixture) killMaterializer() {
	f.t.Helper()
	f.Process(harness.Materializer).Kill()
	f.execSQL("UPDATE hookwharf.replicas SET heartbeat_expires_at = now()")
}
