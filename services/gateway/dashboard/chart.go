package dashboard

import (
	"fmt"
	"math"
	"strings"
	"time"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// chart is an Activity laid out for SVG: a bucket is one unit wide, and the plot is 100 high.
type chart struct {
	Columns []column
	Total   counts
	// The labels of the axes: for the two plots from the top down, and for time from the left.
	CountAxis, LatencyAxis, TimeAxis []string
	// Paths through the buckets that had requests.
	MeanPath, MaxPath string
}

type column struct {
	Outcomes, Latency string // the tooltips
	Bars              []bar
}

type bar struct {
	Class     string
	Y, Height float64
}

// counts is a bucket, or a sum of them.
type counts struct{ Delivered, Failed, DeadLettered, Blocked, durationSum, Slowest int64 }

func (c *counts) add(b *hookwharfv1.ActivityBucket) {
	c.Delivered += b.GetDelivered()
	c.Failed += b.GetFailed()
	c.DeadLettered += b.GetDeadLettered()
	c.Blocked += b.GetBlocked()
	c.durationSum += b.GetDurationMsSum()
	c.Slowest = max(c.Slowest, b.GetDurationMsMax())
}

// Sent counts the attempts for which a request was made.
func (c *counts) Sent() int64 { return c.Delivered + c.Failed + c.DeadLettered }

// Attempts counts them all.
func (c *counts) Attempts() int64 { return c.Sent() + c.Blocked }

// Mean is the milliseconds that a request took.
func (c *counts) Mean() int64 { return c.durationSum / max(c.Sent(), 1) }

// Success is rounded down, so that only no failure at all shows as 100%.
func (c *counts) Success() string {
	if c.Sent() == 0 {
		return "–"
	}
	return fmt.Sprintf("%g%%", float64(c.Delivered*1000/c.Sent())/10)
}

func newChart(activity *hookwharfv1.Activity) *chart {
	buckets := activity.GetBuckets()
	c, each := &chart{}, make([]counts, len(buckets))
	var most int64
	for i, bucket := range buckets {
		each[i].add(bucket)
		c.Total.add(bucket)
		most = max(most, each[i].Attempts())
	}
	top, slowest := ceiling(most), ceiling(c.Total.Slowest)
	c.CountAxis = []string{number(top), number(top / 2), "0"}
	c.LatencyAxis = []string{millis(slowest), millis(slowest / 2), "0"}
	c.MeanPath = line(each, slowest, (*counts).Mean)
	c.MaxPath = line(each, slowest, func(n *counts) int64 { return n.Slowest })

	step := time.Duration(activity.GetBucketSeconds()) * time.Second
	for i, bucket := range buckets {
		c.Columns = append(c.Columns, newColumn(&each[i], top, bucket.GetStart().AsTime().Format("Jan 2, 15:04")))
	}
	if len(buckets) > 0 {
		whole, layout := step*time.Duration(len(buckets)), "15:04"
		if whole > 24*time.Hour {
			layout = "Jan 2"
		}
		for third := range 4 {
			c.TimeAxis = append(c.TimeAxis, buckets[0].GetStart().AsTime().Add(whole*time.Duration(third)/3).Format(layout))
		}
	}
	return c
}

func newColumn(n *counts, top int64, when string) column {
	col := column{Outcomes: when + ": no attempts", Latency: when + ": no requests"}
	if n.Attempts() > 0 {
		col.Outcomes = fmt.Sprintf("%s: %s delivered, %s failed, %s dead-lettered, %s blocked", when,
			number(n.Delivered), number(n.Failed), number(n.DeadLettered), number(n.Blocked))
	}
	if n.Sent() > 0 {
		col.Latency = fmt.Sprintf("%s: mean %s, slowest %s", when, millis(n.Mean()), millis(n.Slowest))
	}
	y, classes := 100.0, [...]string{"good", "warn", "bad", "idle"}
	for i, count := range [...]int64{n.Delivered, n.Failed, n.DeadLettered, n.Blocked} {
		if count > 0 {
			// One failure among thousands still shows.
			height := max(math.Round(1000*float64(count)/float64(top))/10, 1)
			y = math.Round(10*(y-height)) / 10
			col.Bars = append(col.Bars, bar{classes[i], y, height})
		}
	}
	return col
}

// line breaks where a bucket had no requests. A point on its own is drawn as a dot.
func line(each []counts, top int64, value func(*counts) int64) string {
	var path strings.Builder
	for i := range each {
		if each[i].Sent() == 0 {
			continue
		}
		format := "L%d.5 %.1f"
		if i == 0 || each[i-1].Sent() == 0 {
			format = "M%d.5 %.1fh0"
		}
		fmt.Fprintf(&path, format, i, 100-100*float64(value(&each[i]))/float64(top))
	}
	return path.String()
}

// ceiling is a round, even number that is at least n.
func ceiling(n int64) int64 {
	for unit := int64(1); ; unit *= 10 {
		for _, multiple := range [...]int64{2, 3, 4, 5, 6, 8, 10, 12, 16} {
			if n <= multiple*unit && multiple*unit%2 == 0 {
				return multiple * unit
			}
		}
	}
}
