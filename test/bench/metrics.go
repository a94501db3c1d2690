package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// metric is a quantity that a run measures.
type metric struct {
	label, unit string
	// index is the position in a formatted sample.
	index int
}

var metricCount int

func newMetric(label, unit string) *metric {
	metricCount++
	return &metric{label, unit, metricCount}
}

var (
	rate     = newMetric("rate", "/s")                // unique deliveries, from the first emit to the last receipt
	steady   = newMetric("rate while emitting", "/s") // the same, without the tail after the last emit
	intake   = newMetric("intake", " events/s")
	p50      = newMetric("p50", " ms")
	p99      = newMetric("p99", " ms")
	readTime = newMetric("slowest read", " ms")
	// addedTime is what an emit adds to a transaction.
	addedTime = newMetric("added", " ms")
	duration  = newMetric("duration", " ms")
	slotUse   = newMetric("slot use", "%")
	idleUse   = newMetric("idle use", "%")

	// Processor time for each delivery.
	serviceTime   = newMetric("service", " µs")
	postgresTime  = newMetric("postgres", " µs")
	generatorTime = newMetric("generator", " µs") // the load generator and the receiver
	combinedTime  = newMetric("service and postgres", " µs")

	memory     = newMetric("peak memory", " MiB")
	drained    = newMetric("drained", "")
	purged     = newMetric("events purged", "")
	duplicates = newMetric("duplicates", "")

	// Requests of the noisy teams.
	acceptedNoise = newMetric("noise accepted", "")
	rejectedNoise = newMetric("noise rejected", "")
)

// format returns "" for 0, which means not measured.
func (m *metric) format(value float64) string {
	if value == 0 {
		return ""
	}
	return formatNumber(value) + m.unit
}

// sample is the measurements of one run.
type sample map[*metric]float64

func (s sample) String() string {
	var parts []string
	for _, m := range slices.SortedFunc(maps.Keys(s), func(a, b *metric) int { return a.index - b.index }) {
		if s[m] != 0 {
			parts = append(parts, m.label+" "+m.format(s[m]))
		}
	}
	return strings.Join(parts, ", ")
}

// formatNumber rounds to three significant digits, and groups thousands.
func formatNumber(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for index := len(text) - 3; rounded >= 1000 && index > 0; index -= 3 {
		text = text[:index] + "," + text[index:]
	}
	return text
}
