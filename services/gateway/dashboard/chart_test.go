package dashboard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

func TestAChartStacksOutcomesAndBreaksItsLineAtSilence(t *testing.T) {
	t.Parallel()
	c := newChart(&hookwharfv1.Activity{BucketSeconds: 60, Buckets: []*hookwharfv1.ActivityBucket{
		{Delivered: 5000, DeadLettered: 1, DurationMsSum: 5001 * 50, DurationMsMax: 200},
		{Delivered: 1500, Failed: 1500, DurationMsSum: 3000 * 100, DurationMsMax: 100},
		{Blocked: 600},
		{Delivered: 60, DurationMsSum: 60 * 20, DurationMsMax: 20},
	}})
	assert.Equal(t, []string{"6,000", "3,000", "0"}, c.CountAxis)
	assert.Equal(t, []bar{{"good", 16.7, 83.3}, {"bad", 15.7, 1}}, c.Columns[0].Bars, "one failure among thousands shows")
	assert.Equal(t, []bar{{"good", 75, 25}, {"warn", 50, 25}}, c.Columns[1].Bars)
	assert.Equal(t, "M0.5 75.0h0L1.5 50.0M3.5 90.0h0", c.MeanPath)
	assert.Equal(t, "81.3%", c.Total.Success(), "blocked attempts are not the receiver's failures")
	assert.Equal(t, "99.9%", (&counts{Delivered: 99_999, Failed: 1}).Success())
}

func TestAPayloadIsIndentedButNotRewritten(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "{\n  \"z\": 1.10,\n  \"z\": \"<\\u0000>\"\n}", payload([]byte(`{"z":1.10, "z":"<\u0000>"}`)))
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	assert.Equal(t, deep, payload([]byte(deep)))
	assert.Contains(t, payload([]byte(`"`+strings.Repeat("é", maxShownPayload)+`"`)), "é\n… and 65,538 more bytes")
}
