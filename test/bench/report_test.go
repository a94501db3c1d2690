package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/load"
)

func TestReport_UsesMedianOfPerRoundRatios(t *testing.T) {
	own, baseline := &trial{name: "own"}, &trial{name: "own", side: baselineSide}
	w := newRow("A & B", rate, own, baseline).withPrevious()
	outcomes := map[series][]outcome{
		newSeries(own):        {{sample: sample{rate: 4000, memory: 50}}, {sample: sample{rate: 8000, memory: 70}}, {sample: sample{rate: 12345}}},
		newSeries(baseline):   {{sample: sample{rate: 1000}}, {sample: sample{rate: 4000}}, {sample: sample{rate: 2000}}},
		w.getPreviousSeries(): {{sample: sample{rate: 2000}}, {sample: sample{rate: 4000}}, {sample: sample{rate: 6172.5}}},
	}
	r := summarizeWorkload(mainSuite, w, outcomes)
	require.Equal(t, "| A & B | 8,000/s | 2,000/s | 4× (2–6.17) | 4,000/s | 2× |  | 70 MiB |\n", r.formatRow())
	require.Contains(t, drawChart([]result{r}), "A &amp; B")

	outcomes[w.getPreviousSeries()][1].isFailed = true
	require.Equal(t, "| A & B | 8,000/s | 2,000/s | 4× (2–6.17) | **failed** |  |  | 70 MiB |\n", summarizeWorkload(mainSuite, w, outcomes).formatRow())
	outcomes[newSeries(own)][0].isFailed = true
	require.Equal(t, "| A & B | **failed** | 2,000/s |  | **failed** |  |  | 70 MiB |\n", summarizeWorkload(mainSuite, w, outcomes).formatRow())
}

func TestATallyCountsEachDeliveryOnce(t *testing.T) {
	tally := newTally(10, 2)
	require.True(t, tally.expect(context.Background(), 2))
	tally.count(0, load.Mark{Number: 9})
	tally.count(0, load.Mark{Number: 10})
	tally.count(0, load.Mark{Number: 10})
	tally.count(1, load.Mark{Number: 10})
	require.NoError(t, tally.complete())
	require.Equal(t, 1, tally.duplicates)
	tally.count(2, load.Mark{Number: 10})
	require.EqualError(t, tally.complete(), "3 deliveries came where 2 were due")
}
