package main

import (
	"fmt"
	"html"
	"strings"
)

// drawChart charts the workloads whose rate is compared with the baseline's.
func drawChart(results []result) string {
	const width, left, longest, bar, gap = 880, 290, 440, 16, 12
	var shown []result
	var top float64
	for _, r := range results {
		if r.metric == rate && r.againstRatio.median > 0 && r.against.side == baselineSide {
			shown, top = append(shown, r), max(top, r.currentSummary.median, r.againstSummary.median, r.limitSummary.median)
		}
	}
	var body strings.Builder
	y := 44
	for _, r := range shown {
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+12, html.EscapeString(r.title))
		for _, side := range []struct {
			name, colour string
			value        float64
		}{{"Hookwharf", "#0b6e99", r.currentSummary.median}, {"River baseline", "#d9822b", r.againstSummary.median}, {"no storage", "#b8c0c8", r.limitSummary.median}} {
			if side.value > 0 {
				length := int(longest * side.value / top)
				fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/><text x="%d" y="%d">%s %s</text>`+"\n",
					left, y, length, bar-2, side.colour, left+length+6, y+12, formatNumber(side.value), side.name)
				y += bar
			}
		}
		y += gap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="26" font-size="15" font-weight="bold">Unique deliveries a second</text>
%s</svg>
`, width, y, left, body.String())
}
