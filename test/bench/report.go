package main

import (
	"math"
	"strings"
)

const failedCell = "**failed**"

// summary is the median of one metric over the runs of one series.
type summary struct {
	median   float64
	isFailed bool
}

func (s summary) format(m *metric) string {
	if s.isFailed {
		return failedCell
	}
	return m.format(s.median)
}

// ratio has the quartiles of the ratios of two series, round by round. It is zero if either failed or did not run.
type ratio struct{ lowerQuartile, median, upperQuartile float64 }

func (r ratio) String() string {
	if r.median == 0 {
		return ""
	}
	format := func(value float64) string { return formatNumber(math.Round(100*value) / 100) }
	if r.lowerQuartile == r.upperQuartile {
		return format(r.median) + "×"
	}
	return format(r.median) + "× (" + format(r.lowerQuartile) + "–" + format(r.upperQuartile) + ")"
}

// result is the data of one row.
type result struct {
	workload
	suite                                                         string
	currentSummary, againstSummary, previousSummary, limitSummary summary
	againstRatio, previousRatio                                   ratio
	peakMemory                                                    float64
	currentOutcomes, previousOutcomes                             []outcome
}

func summarizeWorkload(suite string, w workload, outcomes map[series][]outcome) result {
	current, against, previous := outcomes[newSeries(w.trial)], outcomes[newSeries(w.against)], outcomes[w.getPreviousSeries()]
	r := result{
		workload: w, suite: suite, currentOutcomes: current, previousOutcomes: previous,
		currentSummary: summarizeSeries(w.metric, current), againstSummary: summarizeSeries(w.metric, against),
		previousSummary: summarizeSeries(w.metric, previous), limitSummary: summarizeSeries(w.metric, outcomes[newSeries(w.limit)]),
		againstRatio: computeRatio(w.metric, current, against), previousRatio: computeRatio(w.metric, current, previous),
	}
	for _, o := range current {
		r.peakMemory = max(r.peakMemory, o.sample[memory])
	}
	return r
}

func summarizeSeries(m *metric, outcomes []outcome) summary {
	if hasFailure(outcomes) {
		return summary{isFailed: true}
	}
	var values []float64
	for _, o := range outcomes {
		values = append(values, o.sample[m])
	}
	return summary{median: quantile(values, 0.5)}
}

func computeRatio(m *metric, numerators, denominators []outcome) ratio {
	if hasFailure(numerators) || hasFailure(denominators) {
		return ratio{}
	}
	var ratios []float64
	for round := range min(len(numerators), len(denominators)) {
		if denominator := denominators[round].sample[m]; denominator > 0 {
			ratios = append(ratios, numerators[round].sample[m]/denominator)
		}
	}
	return ratio{quantile(ratios, 0.25), quantile(ratios, 0.5), quantile(ratios, 0.75)}
}

func (r result) formatRow() string {
	against := r.againstSummary.format(r.metric)
	if against != "" && r.against.side != baselineSide {
		against += " (" + r.against.name + ")"
	}
	return formatCells(
		r.title, r.currentSummary.format(r.metric), against, r.againstRatio.String(),
		r.previousSummary.format(r.metric), r.previousRatio.String(), r.limitSummary.format(r.metric), memory.format(r.peakMemory),
	)
}

func formatCells(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func formatHeader(titles ...string) string {
	return formatCells(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

// formatTables returns the Markdown table of the noisy suite after that of the other suites. An empty one is omitted.
func formatTables(results []result) string {
	var rows, noisyRows strings.Builder
	var peakMemory float64
	for _, r := range results {
		if r.suite == noisySuite {
			noisyRows.WriteString(formatNoisyRows(r))
			continue
		}
		rows.WriteString(r.formatRow())
		peakMemory = max(peakMemory, r.peakMemory)
	}
	var tables []string
	if rows.Len() > 0 {
		tables = append(tables, formatHeader("Workload", "Hookwharf", "Against", "Ratio", "Previous", "Ratio", "Limit", "Memory")+rows.String()+
			formatCells("Peak memory of `serve all` and its child processes, in any row", memory.format(peakMemory), "", "", "", "", "", ""))
	}
	if noisyRows.Len() > 0 {
		tables = append(tables, formatNoisyHeader()+noisyRows.String())
	}
	return strings.Join(tables, "\n")
}
