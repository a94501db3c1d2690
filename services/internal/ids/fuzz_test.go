package ids_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/ids"
)

func FuzzAnIDHasOneSpelling(f *testing.F) {
	delivery := ids.Delivery{Event: ids.Event{0xab}, Endpoint: 300, Series: 2}
	for _, seed := range []string{
		ids.FormatEvent(ids.EventPrefix, delivery.Event), delivery.Format(ids.SeriesPrefix), delivery.FormatAttempt(3),
		delivery.FormatAttempt(3) + "00", "del_", "evt_AB000000000000000000000000000000",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := ids.ParseEvent(ids.EventPrefix, text); ok {
			require.Equal(t, text, ids.FormatEvent(ids.EventPrefix, id))
		}
		if d, ok := ids.ParseDelivery(ids.SeriesPrefix, text); ok {
			require.Equal(t, text, d.Format(ids.SeriesPrefix))
		}
		if d, attempt, ok := ids.ParseAttempt(text); ok {
			require.Equal(t, text, d.FormatAttempt(attempt))
		}
	})
}

func FuzzAnAttemptsIDGivesItsKeyBack(f *testing.F) {
	f.Add([]byte("0123456789abcdef"), int64(1), int64(0), uint16(1))
	f.Fuzz(func(t *testing.T, event []byte, endpoint, series int64, attempt uint16) {
		want := ids.Delivery{Endpoint: endpoint, Series: series}
		copy(want.Event[:], event)
		got, number, ok := ids.ParseAttempt(want.FormatAttempt(int(attempt)))
		require.True(t, ok)
		require.Equal(t, want, got)
		require.EqualValues(t, attempt, number)
	})
}
