package endpoints_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestUnreadableRevision_HoldsDeliveriesUntilReadable(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.AllInOne())
	exec := func(sql string, args ...any) {
		_, err := h.DB.Exec(t.Context(), sql, args...)
		require.NoError(t, err)
	}
	withSetting, withProfile, readable := newTeam(t, h, "open"), newTeam(t, h, "open"), newTeam(t, h, "open")
	settingID, _ := withSetting.create(nil)
	profileID, _ := withProfile.create(nil)
	readable.create(nil)
	service := h.Process(harness.All)

	service.Stop()
	exec(`UPDATE hookwharf.revisions SET settings = '{"batch":{}}' WHERE endpoint_id = (SELECT id FROM hookwharf.endpoints WHERE public_id = $1)`, settingID)
	exec(`UPDATE hookwharf.endpoints SET profile = 'later' WHERE public_id = $1`, profileID)
	service.Start()
	heldEvents := map[*team]string{withSetting: withSetting.emit("a.b", `1`), withProfile: withProfile.emit("a.b", `1`)}
	readable.Attempt(readable.emit("a.b", `1`), "delivered")
	service.Stop()
	require.NotContains(t, h.Logs(), "panic")

	// Removing what is unknown stands in for an upgrade to a build that knows it.
	exec(`UPDATE hookwharf.revisions SET settings = '{}'`)
	exec(`UPDATE hookwharf.endpoints SET profile = 'standard'`)
	for tm := range heldEvents {
		require.Empty(t, tm.receiver.Requests())
	}
	service.Start()
	for tm, eventID := range heldEvents {
		require.Equal(t, 1, tm.Attempt(eventID, "delivered").Int("attempt"))
	}
}
