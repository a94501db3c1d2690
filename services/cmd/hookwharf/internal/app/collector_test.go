package app

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheCollectorFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	paceCollector()
	awaitPercent := func(least, most uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return least <= percent[0].Value.Uint64() && percent[0].Value.Uint64() <= most
		}, time.Minute, 10*time.Millisecond)
	}
	awaitPercent(300, maxPercent)
	live := make([]byte, 4*headroom)
	awaitPercent(minPercent, minPercent)
	runtime.KeepAlive(live)
	awaitPercent(300, maxPercent)
}
