package upgrade_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

// volatileFields change with each call.
var volatileFields = map[string]bool{"request_id": true, "last_used_at": true}

// listDifferences compares two JSON values. An object in actual may have fields that expected lacks.
func listDifferences(path string, expected, actual any) (differences []string) {
	expectedObject, isObject := expected.(object)
	actualObject, isActualObject := actual.(object)
	expectedList, isList := expected.([]any)
	actualList, isActualList := actual.([]any)
	switch {
	case isObject && isActualObject:
		for name, value := range expectedObject {
			if actualValue, isPresent := actualObject[name]; !isPresent {
				differences = append(differences, path+"."+name+" is missing")
			} else if !volatileFields[name] {
				differences = append(differences, listDifferences(path+"."+name, value, actualValue)...)
			}
		}
	case isList && isActualList && len(expectedList) == len(actualList):
		for i := range expectedList {
			differences = append(differences, listDifferences(fmt.Sprint(path, ".", i), expectedList[i], actualList[i])...)
		}
	case !assert.ObjectsAreEqual(expected, actual):
		differences = append(differences, fmt.Sprintf("%s: expected %v, got %v", path, expected, actual))
	}
	return differences
}

func decodeJSON(t *testing.T, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

func TestUpgrade_KeepsReadsAndSendsQueuedDeliveries(t *testing.T) {
	t.Parallel()
	recorded, receiver := loadRecording(t), harness.NewReceiver(t)
	database, source := testdb.Empty(t), testdb.Empty(t)
	restoreDump(t, database.URL, databaseDumpPath, recorded.ReceiverURL, receiver.URL)
	restoreDump(t, source.URL, sourceDumpPath)
	testdb.SetUnusualDefaults(t, database)
	testdb.SetUnusualDefaults(t, source)

	h := prepareInstallation(t, database.URL, harness.Split())
	freezeClock(t, database.URL, recorded.DumpedAt)
	startControlPlane(t, h)
	for _, call := range recorded.Calls {
		response := call.send(t, h)
		actual := strings.ReplaceAll(string(response.Body), receiver.URL, recorded.ReceiverURL)
		assert.Equal(t, call.Status, response.Status, "%s %s", call.Method, call.Path)
		assert.Empty(t, listDifferences("", decodeJSON(t, string(call.Response)), decodeJSON(t, actual)), "%s %s", call.Method, call.Path)
	}
	_, err := hookwharfv1.NewSessionServiceClient(h.Conn).
		SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: userEmail, Password: userPassword, TeamId: "acme"})
	require.NoError(t, err)

	deliverBacklog(t, h, &recorded, source.URL)
	require.Equal(t, recorded.Webhooks, normalizeRequests(receiver.Requests()))
	for _, request := range receiver.Requests() {
		requireValidSignature(t, request, recorded.Secrets[request.Path])
	}

	// An idempotency key of the old build still identifies its event.
	first := h.Admin.Get("/v1/events?idempotency_key=invoice-17").OK().String("data.0.id")
	require.Equal(t, first, h.Admin.Post("/v1/events", keyedEvent).RequireStatus(http.StatusAccepted).String("data.event.id"))
	var emittedBySQL string
	require.NoError(t, h.DB.QueryRow(t.Context(), "SELECT hookwharf.emit($1::text)", keyedEvent).Scan(&emittedBySQL))
	require.Equal(t, first, emittedBySQL)
}

const keyedEvent = `{"team_id":"acme","type":"invoice.paid","idempotency_key":"invoice-17","tags":["order:17"],"request_id":"req-1",
	"data":{"total": 1.10,"name":"José \u00e9"}}`
