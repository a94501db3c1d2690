package app

import (
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// The live heap is small and garbage comes fast, so Go's default, to collect when the heap has doubled, would collect
// dozens of times a second. A large heap needs less than double.
//
// The gateway's BenchmarkEmitPath, in processor time for one emit (median of five runs on two cores), at GOGC=100 and at
// GOGC=800: 24 and 17 µs all-in-one, 64 and 39 µs split.
const (
	headroom   = 48 << 20
	minPercent = 50
	// Go never collects a heap below 4 MiB times this, which is then the headroom.
	maxPercent = 1200
)

// memoryLimitRatio leaves part of a container's memory for sandbox processes, socket buffers and the binary itself.
const memoryLimitRatio = 0.8

// limitMemory derives Go's soft memory limit from the cgroup's, unless the operator set GOMEMLIMIT.
func limitMemory(logger *slog.Logger) {
	limit, err := memlimit.Set(memlimit.WithRatio(memoryLimitRatio))
	if err != nil {
		logger.Debug("no memory limit was read from the cgroup", "error", err)
	} else if limit != math.MaxInt64 {
		logger.Debug("the memory limit is set", "bytes", limit)
	}
}

// paceCollector sets GOGC after each collection so that the next comes a fixed headroom later, unless the operator set it.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(0)
	}
}

func pace(current int) {
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(scanned)
	live := scanned[0].Value.Uint64() + scanned[1].Value.Uint64() + scanned[2].Value.Uint64()
	// Setting it stops the world, so small changes are let pass.
	if wanted := collectorPercent(live); wanted < current*9/10 || wanted > current*11/10 {
		debug.SetGCPercent(wanted)
		current = wanted
	}
	runtime.AddCleanup(new(*byte), pace, current)
}

func collectorPercent(live uint64) int {
	return int(min(max(headroom*100/max(live, 1), minPercent), maxPercent))
}
