package upgrade_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/internal/testdb"
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

// The first release installed in any encoding, and its connections did not transcode.
func TestUpgrade_KeepsTextIntactInSingleByteEncodings(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"LATIN1", "WIN1252"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			testSingleByteEncoding(t, encoding)
		})
	}
}

func testSingleByteEncoding(t *testing.T, encoding string) {
	// The UTF-8 of Á has a byte that WIN1252 does not define. The second text is in neither encoding.
	const latinText, otherText = "José Álvarez", "José Á 日本 😀"
	recorded, oldReceiver, receiver := loadRecording(t), harness.NewReceiver(t), harness.NewReceiver(t)
	databaseURL, sourceURL := testdb.EmptyWithEncoding(t, encoding).URL, testdb.EmptyWithEncoding(t, encoding).URL
	disableTranscoding := []string{"SET client_encoding = 'UTF8'", "SET client_encoding = '" + encoding + "'"}
	restoreDump(t, databaseURL, databaseDumpPath, append(disableTranscoding, recorded.ReceiverURL, oldReceiver.URL)...)
	restoreDump(t, sourceURL, sourceDumpPath, disableTranscoding...)

	texts := map[string]string{}
	buildEvent := func(label, text string) string {
		texts[label] = text
		return fmt.Sprintf(`{"team_id":"acme","type":"text.%s","tags":["%[2]s %[1]s"],"idempotency_key":"%[2]s %[1]s","data":{"name":"%[2]s"}}`, label, text)
	}
	emitBySQL := func(databaseURL, clientEncoding, event string) {
		conn, err := pgx.Connect(t.Context(), databaseURL+"&client_encoding="+clientEncoding)
		require.NoError(t, err)
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), "SELECT hookwharf.emit($1::text)", event)
		require.NoError(t, err)
	}
	emitBySQL(databaseURL, "UTF8", buildEvent("before_upgrade", latinText))
	emitBySQL(sourceURL, "UTF8", buildEvent("relayed_before_upgrade", latinText))

	h := prepareInstallation(t, databaseURL)
	h.MoveTime(0) // the dump's clock is frozen
	h.Launch()
	team := h.Admin.With("Hookwharf-Team", "acme")
	require.Contains(t, string(team.Get("/v1/webhooks/endpoints").OK().Body), "Zürich 日本")
	created := team.Post("/v1/webhooks/endpoints", object{
		"url": receiver.URL, "body": "raw", "event_types": []string{"text.*"}, "description": otherText,
	}).OK()
	require.Equal(t, otherText, created.String("data.endpoint.description"))
	receiver.Always(harness.Reply(http.StatusOK, otherText))

	// A failed sign-in is counted under a digest of the address.
	_, err := hookwharfv1.NewSessionServiceClient(h.Conn).
		SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: "Álvarez@example.com", Password: userPassword, TeamId: "acme"})
	require.Equal(t, codes.Unauthenticated, status.Code(err), err)

	runRelay := func() {
		output, err := h.Run("relay", "--source-url", sourceURL, "--once")
		require.NoError(t, err, output)
	}
	runRelay()
	h.Admin.Post("/v1/events", buildEvent("rest", otherText)).OK()
	emitBySQL(databaseURL, "UTF8", buildEvent("transcoded", latinText))
	emitBySQL(databaseURL, encoding, buildEvent("untranscoded", otherText))
	emitBySQL(sourceURL, "UTF8", buildEvent("relayed_transcoded", latinText))
	emitBySQL(sourceURL, encoding, buildEvent("relayed_untranscoded", otherText))
	runRelay()

	for label, text := range texts {
		tag := url.QueryEscape(text + " " + label)
		found := h.Admin.Get("/v1/events?tag="+tag+"&idempotency_key="+tag).OK().Strings("data", "id")
		require.Len(t, found, 1, label)
		require.Equal(t, text, h.Admin.Get("/v1/events/"+found[0]).OK().String("data.event.data.name"), label)
		if label != "before_upgrade" { // it predates the endpoint
			require.Equal(t, `{"name":"`+text+`"}`, string(receiver.Event(found[0]).Body), label)
			team.Attempt(found[0], "delivered")
		}
	}
}
