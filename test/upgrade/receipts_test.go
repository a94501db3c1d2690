package upgrade_test

import (
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

// The first release stored a receipt's fingerprint in a column of its own. It is now encrypted with the response.
func TestUpgrade_ReceiptsMatchRetriesAfterKeyRotation(t *testing.T) {
	t.Parallel()
	recorded, database := loadRecording(t), testdb.Empty(t)
	restoreDump(t, database.URL, databaseDumpPath)
	h := prepareInstallation(t, database.URL, harness.Split())
	freezeClock(t, database.URL, recorded.DumpedAt)
	newKey := base64.StdEncoding.EncodeToString(make([]byte, 32))
	h.EncryptionKey = newKey + "," + encryptionKey
	output, err := h.Run("reseal")
	require.NoError(t, err, output)
	h.EncryptionKey = newKey
	startControlPlane(t, h)

	receiptCount, retryCount := h.Count(t, "receipts"), 0
	for _, call := range recorded.Calls {
		if call.Method == http.MethodGet {
			continue
		}
		retryCount++
		require.Equal(t, call.Status, call.send(t, h).Status, call.Path)
		if address, hasURL := call.Body["url"].(string); hasURL {
			call.Body["url"] = address + "/changed"
			require.Equal(t, http.StatusConflict, call.send(t, h).Status, call.Path)
		}
	}
	require.NotZero(t, retryCount)
	require.Equal(t, receiptCount, h.Count(t, "receipts"))
}
