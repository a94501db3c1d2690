package timetext_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/timetext"
)

func TestParse_ReadsUnambiguousForms(t *testing.T) {
	for expected, forms := range map[string][]string{
		"2026-03-04T10:00:00Z": {
			"2026-03-04T10:00:00Z", "2026-03-04 10:00:00Z", " 2026-03-04t10:00z\n", "2026-03-04 10:00:00 UTC", "2026-03-04 10:00:00+00",
			"2026-03-04 12:00:00 +0200", "2026-03-04T15:30+05:30", "2026-03-04 11:00:00 +0100 CET", "2026/03/04 05:00:00 GMT-05:00",
			"20260304T100000Z", "2026-03-04\u00a005:00:00\u221205:00", "2026-03-04+10:00:00Z",
			"Wed, 04 Mar 2026 10:00:00 GMT", "4 Mar 2026 11:00 +0100",
		},
		"2026-03-04T10:00:00.25Z": {"2026-03-04 10:00:00.250000+00", "2026-03-04 10:00:00,25Z"},
		"2026-03-04T00:00:00Z":    {"2026-03-04", "2026/03/04"},
	} {
		for _, form := range forms {
			parsed, err := timetext.Parse(form)
			require.NoError(t, err, form)
			require.Equal(t, expected, parsed.UTC().Format(time.RFC3339Nano), form)
		}
	}
}

func TestParse_RefusesAmbiguousAndInvalidForms(t *testing.T) {
	for expected, forms := range map[error][]string{
		timetext.ErrNoZone: {"2026-03-04 10:00:00", "2026-03-04T10:00"},
		timetext.ErrSyntax: {
			"", "yesterday", "03/04/2026", "04.03.2026 10:00Z", "2026-02-30", "2026-03-04 25:00Z", "2026-03-04 10:00:00 IST",
			"2026-03-04 10:00 PM UTC", "Wed, 04 Mar 2026 10:00:00 CET", "1772618400", "2026-03-04T10:00:00+99",
		},
	} {
		for _, form := range forms {
			_, err := timetext.Parse(form)
			require.ErrorIs(t, err, expected, form)
		}
	}
}
