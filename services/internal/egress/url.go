package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

const (
	// lookupTimeout bounds how long a registration waits for DNS.
	lookupTimeout  = 3 * time.Second
	maxHostLength  = 253
	maxLabelLength = 63
)

// Rules are what a URL must meet beyond the guard's list.
type Rules struct {
	// MaxLength is in characters; 0 is no limit.
	MaxLength int
	// HTTPS: plain HTTP goes only to the guard's list. It holds for teams and callbacks.
	HTTPS bool
	// MustResolve refuses a name that has no address now. Without it such a name is taken, since its record may be yet
	// to come and the sender checks again.
	MustResolve bool
}

// CheckURL says, as a fault about field, why text may not be registered. No refusal quotes the path or the query. It
// may wait for DNS, so call it outside a transaction.
func (g *Guard) CheckURL(ctx context.Context, field, text string, rules Rules) error {
	text = TrimURL(text)
	if rules.MaxLength > 0 && utf8.RuneCountInString(text) > rules.MaxLength {
		return apierror.Invalid(field, "may be at most %d characters", rules.MaxLength)
	}
	target, err := ParseURL(text)
	if err != nil {
		return apierror.Invalid(field, "%s", err)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	host, listedOnly := target.Hostname(), rules.HTTPS && target.Scheme == "http"
	_, err = g.Resolve(ctx, host, listedOnly)
	denied, isDenied := errors.AsType[*DeniedError](err)
	dns, isDNS := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		return nil
	case isDenied && !denied.Public:
		return apierror.Invalid(field, "is refused: %s", denied)
	case listedOnly:
		return apierror.Invalid(field, "must be HTTPS: %s", &DeniedError{Host: host, Setting: g.setting, Public: true})
	case !rules.MustResolve:
		return nil
	case isDNS && dns.IsNotFound:
		return apierror.Invalid(field, "must resolve to a public address, and %q has no address", host)
	}
	return apierror.New(codes.Unavailable, apierror.ReasonUnavailable, "DNS gave no answer for %q, the host of %s; try again", host, field)
}

// TrimURL removes the white space and invisible characters that copying and pasting leaves around a URL. Store its
// result: CheckURL and ParseURL accept the untrimmed text.
func TrimURL(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}

// SplitUserinfo trims text and removes its userinfo, leaving every other byte unchanged. user is percent-decoded, and is
// nil if there is none. The error has the form of ParseURL's.
func SplitUserinfo(text string) (withoutUserinfo string, user *url.Userinfo, err error) {
	text = TrimURL(text)
	scheme, rest, _ := strings.Cut(text, "://")
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	separator := strings.LastIndexByte(authority, '@')
	if separator < 0 {
		return text, nil, nil
	}
	withoutUserinfo = scheme + "://" + rest[separator+1:]
	if separator == 0 {
		return withoutUserinfo, nil, nil
	}
	encodedName, encodedPassword, _ := strings.Cut(authority[:separator], ":")
	name, nameErr := url.PathUnescape(encodedName)
	password, passwordErr := url.PathUnescape(encodedPassword)
	if nameErr != nil || passwordErr != nil {
		return "", nil, errInvalidEscape
	}
	return withoutUserinfo, url.UserPassword(name, password), nil
}

var (
	errInvalidEscape = errors.New("has a % that does not begin a valid escape; write a literal % as %25")
	errInvalidPort   = errors.New("must have a port from 1 to 65535")
	errInvalidHost   = errors.New("must have a host name, or an IP address in its usual form")
	errHasUserinfo   = errors.New("may not hold a user name or password")

	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]{0,15})://`)
)

// describeParseError returns the cause for which text is not an http or https URL. parseErr is url.Parse's, or nil.
func describeParseError(text string, parseErr error) error {
	match := schemePattern.FindStringSubmatch(text)
	if match == nil {
		return errors.New("must be an absolute URL that starts with https://, such as https://example.com/hook")
	}
	if scheme := strings.ToLower(match[1]); scheme != "http" && scheme != "https" {
		return fmt.Errorf("has the scheme %q; only https and http are supported", scheme)
	}
	if _, ok := errors.AsType[url.EscapeError](parseErr); ok {
		return errInvalidEscape
	}
	if withoutUserinfo, _, _ := SplitUserinfo(text); withoutUserinfo != text {
		return errHasUserinfo
	}
	// net/url has no error type for this.
	if parseErr != nil && strings.HasPrefix(errors.Unwrap(parseErr).Error(), "invalid port") {
		if strings.Contains(text, "@") {
			return fmt.Errorf("%w; in a password, write / as %%2F, ? as %%3F and # as %%23", errInvalidPort)
		}
		return errInvalidPort
	}
	return errInvalidHost
}

// ParseURL trims text, checks that it is a valid destination, and converts an international host name to ASCII. Its
// errors follow the name of a field in a sentence, and quote nothing but the scheme.
func ParseURL(text string) (*url.URL, error) {
	text = TrimURL(text)
	if text == "" {
		return nil, errors.New("is required")
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return nil, errors.New("must be UTF-8 without spaces or control characters; percent-encode them")
	}
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || (target.Scheme != "https" && target.Scheme != "http") {
		return nil, describeParseError(text, err)
	}
	if target.User != nil {
		return nil, errHasUserinfo
	}
	port := target.Port()
	if number, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || number == 0) {
		return nil, errInvalidPort
	}
	host := target.Hostname()
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return target, nil
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return nil, errors.New("must have a valid international host name")
		}
		target.Host = strings.TrimSuffix(host+":"+port, ":")
	}
	if !isHostName(host) {
		return nil, errInvalidHost
	}
	return target, nil
}

// isHostName refuses a name that ends in a number, such as 2130706433 or 0x7f.1: some resolvers read it as an address.
func isHostName(host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	var last string
	for last = range strings.SplitSeq(host, ".") {
		if last == "" || len(last) > maxLabelLength || !madeOf(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") {
			return false
		}
	}
	digits, hex := strings.CutPrefix(last, "0x")
	numeric := madeOf(last, "0123456789") || hex && madeOf(digits, "0123456789abcdef")
	return len(host) <= maxHostLength && !numeric
}

func madeOf(text, alphabet string) bool { return strings.TrimLeft(text, alphabet) == "" }
