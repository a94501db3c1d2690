// Package timetext parses a time as people and databases write it, provided that it names one instant.
package timetext

import (
	"errors"
	"net/mail"
	"regexp"
	"strings"
	"time"
)

// The errors of Parse. Each follows the name of a field in a sentence.
var (
	ErrSyntax = errors.New("must be an RFC 3339 time such as 2026-07-14T08:00:00Z")
	ErrNoZone = errors.New("has no time zone; append Z for UTC, or an offset such as +02:00")
)

var (
	// The groups are year, month, day, hour, minute, second, fraction and zone.
	yearFirstPattern = regexp.MustCompile(
		`^(\d{4})[-/]?(\d\d)[-/]?(\d\d)(?:(?:[T_+]| +)(\d\d):?(\d\d)(?::?(\d\d)([.,]\d+)?)? *(.*))?$`)
	// The groups are signed hours and minutes. Go's time.Time.String appends the zone's abbreviation.
	offsetPattern = regexp.MustCompile(`^(?:UTC|GMT)?([+-]\d\d)(?::?(\d\d))?(?: [A-Z]{3,5})?$`)
	// Other abbreviations are ambiguous, and net/mail would read them as UTC.
	mailZonePattern = regexp.MustCompile(` (GMT|UTC|[+-]\d{4})$`)
	// Word processors substitute these characters.
	typography = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2212", "-")
)

// Parse accepts RFC 3339 and its common variants: a space for the T, lower case, no seconds, no separators, and a zone
// written as UTC, GMT, +02 or +0200. It also accepts the dates of HTTP and mail headers. A date alone is its midnight
// in UTC. A time of day without a zone, and a date that does not begin with the year, are ambiguous and are refused.
func Parse(text string) (time.Time, error) {
	if parsed, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return parsed, nil
	}
	text = strings.TrimSpace(typography.Replace(text))
	groups := yearFirstPattern.FindStringSubmatch(strings.ToUpper(text))
	if groups == nil {
		if parsed, err := mail.ParseDate(text); err == nil && mailZonePattern.MatchString(text) {
			return parsed, nil
		}
		return time.Time{}, ErrSyntax
	}
	zone := groups[8]
	switch offset := offsetPattern.FindStringSubmatch(zone); {
	case offset != nil:
		zone = offset[1] + ":" + orZeros(offset[2])
	case zone == "Z" || zone == "UTC" || zone == "GMT" || groups[4] == "":
		zone = "Z"
	case zone == "":
		return time.Time{}, ErrNoZone
	}
	clock := orZeros(groups[4]) + ":" + orZeros(groups[5]) + ":" + orZeros(groups[6]) + groups[7]
	parsed, err := time.Parse(time.RFC3339Nano, strings.Join(groups[1:4], "-")+"T"+clock+zone)
	if err != nil {
		return time.Time{}, ErrSyntax
	}
	return parsed, nil
}

func orZeros(digits string) string {
	if digits == "" {
		return "00"
	}
	return digits
}
