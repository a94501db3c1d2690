package standard_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
)

const secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func prepare(t *testing.T, e *delivery.Event, settings delivery.Settings, secrets ...delivery.Secret) profile.Request {
	t.Helper()
	request, blocked := standard.New().Prepare(&profile.Attempt{
		Event: e, Now: noon, Revision: &delivery.Revision{Settings: settings}, Secrets: secrets,
	})
	require.Empty(t, blocked)
	return request
}

func TestEnvelopeKeepsThePayloadBytes(t *testing.T) {
	const data = `{"z":1, "a":1.10,"h":"<a>&","s":"a\u0000b"}`
	e := &delivery.Event{Type: "invoice.paid", Payload: []byte(data), CreatedAt: noon}
	request := prepare(t, e, delivery.Settings{}, delivery.Secret{Value: secret})
	require.Equal(t, `{"type":"invoice.paid","timestamp":"2027-01-02T12:00:00.000000Z","data":`+data+`}`, string(request.Body))
	require.Equal(t, 15*time.Second, request.Timeout)

	raw := prepare(t, e, delivery.Settings{Body: "raw"}, delivery.Secret{Value: secret})
	require.Equal(t, e.Payload, raw.Body)
}

func TestTheLargestEventFitsOneMebibyte(t *testing.T) {
	e := &delivery.Event{Type: strings.Repeat("t", event.MaxText), Payload: make([]byte, event.MaxData), CreatedAt: noon}
	require.LessOrEqual(t, len(prepare(t, e, delivery.Settings{}, delivery.Secret{Value: secret}).Body), 1<<20)
}

func TestEveryLiveSecretSignsUnderEveryPrefix(t *testing.T) {
	settings := delivery.Settings{HeaderPrefixes: []string{"webhook", "svix"}}
	headers := prepare(t, &delivery.Event{}, settings, delivery.Secret{Value: secret}, delivery.Secret{Value: secret}).Headers
	for _, name := range []string{"webhook-signature", "svix-signature"} {
		require.Len(t, strings.Fields(headers[slices.Index(headers, name)+1]), 2)
	}
}

func TestJudge(t *testing.T) {
	failed, dead := delivery.Failed, delivery.DeadLettered
	for name, c := range map[string]struct {
		progress delivery.Progress
		schedule []int
		outcome  delivery.Outcome
		want     delivery.RetryDecision
	}{
		"2xx":                     {outcome: delivery.Outcome{Class: delivery.Success, Status: 204}, want: delivery.RetryDecision{Status: delivery.Delivered}},
		"a redirect":              {outcome: delivery.Outcome{Status: 302}, want: delivery.RetryDecision{Status: failed, Delay: 5 * time.Second}},
		"410":                     {outcome: delivery.Outcome{Status: 410}, want: delivery.RetryDecision{Status: dead, Gone: true}},
		"the last delay":          {progress: delivery.Progress{Failures: 8}, want: delivery.RetryDecision{Status: failed, Delay: 24 * time.Hour}},
		"the tenth failure":       {progress: delivery.Progress{Failures: 9}, want: delivery.RetryDecision{Status: dead}},
		"no retries":              {schedule: []int{}, want: delivery.RetryDecision{Status: dead}},
		"Retry-After":             {outcome: delivery.Outcome{RetryAfter: "120"}, want: delivery.RetryDecision{Status: failed, Delay: 2 * time.Minute}},
		"Retry-After of a date":   {outcome: delivery.Outcome{RetryAfter: "Sat, 02 Jan 2027 12:10:00 GMT"}, want: delivery.RetryDecision{Status: failed, Delay: 10 * time.Minute}},
		"a huge Retry-After":      {outcome: delivery.Outcome{RetryAfter: "99999999999999999999"}, want: delivery.RetryDecision{Status: failed, Delay: time.Hour}},
		"a negative Retry-After":  {outcome: delivery.Outcome{RetryAfter: "-1"}, want: delivery.RetryDecision{Status: failed, Delay: 5 * time.Second}},
		"Retry-After of 1.5":      {outcome: delivery.Outcome{RetryAfter: "1.5"}, want: delivery.RetryDecision{Status: failed, Delay: 5 * time.Second}},
		"a loss outside the cap":  {progress: delivery.Progress{Failures: 9, Losses: 9}, outcome: delivery.Outcome{ErrorCode: delivery.CodeLeaseExpired}, want: delivery.RetryDecision{Status: failed}},
		"a loss past its own cap": {progress: delivery.Progress{Losses: 10}, outcome: delivery.Outcome{ErrorCode: delivery.CodeLeaseExpired}, want: delivery.RetryDecision{Status: dead}},
	} {
		t.Run(name, func(t *testing.T) {
			c.progress.Settings, c.progress.Now = &delivery.Settings{RetrySchedule: c.schedule}, noon
			got := standard.New().DecideRetry(c.progress, c.outcome)
			require.InDelta(t, c.want.Delay, got.Delay, float64(c.want.Delay)/10)
			got.Delay = c.want.Delay
			require.Equal(t, c.want, got)
		})
	}
}

func TestTheMatcherAgreesWithExplain(t *testing.T) {
	names := []string{"a", "a.b", "a.b.c", "ab.c", "b.a"}
	patterns := append([]string{"*", "a.*", "a.b.*", "b.*"}, names...)
	property.Check(t, func(t *rapid.T) {
		var revisions, want []*delivery.Revision
		e := &delivery.Event{Type: rapid.SampledFrom(names).Draw(t, "type")}
		for _, types := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(patterns), 1, 4), 0, 6).Draw(t, "endpoints") {
			r := &delivery.Revision{Number: len(revisions), EventTypes: types}
			revisions = append(revisions, r)
			if standard.New().Explain(r, e) == nil {
				want = append(want, r)
			}
		}
		require.ElementsMatch(t, want, standard.New().NewMatcher(revisions).Match(e, nil))
	})
}

func TestPatterns(t *testing.T) {
	require.NoError(t, standard.CheckPatterns([]string{"*", "invoice.*", "invoice.paid"}))
	for _, bad := range []string{"", "invoice*", "*.paid", "a..b", ".*", "a b"} {
		require.Error(t, standard.CheckPatterns([]string{bad}), bad)
	}
}
