package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/ascii"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
)

const (
	minServiceToken = 24
	// The materializer's loops each hold one.
	minConnections = 8
	howToMake      = "; `hookwharf credentials` makes one for a new installation"
)

// Validate checks the settings that are named, which are those of a command, and reports every fault at once. It
// quotes no value that may be secret.
func (c *Config) Validate(names ...string) error {
	// A process with both a database and a sender makes its own service token.
	allInOne := slices.Contains(names, "database-url") && slices.Contains(names, "sender-slots")
	problems := map[string]string{
		"database-url":         when(c.DatabaseURL == "", "is not set; it looks like postgres://user:password@host:5432/database"),
		"database-connections": between(c.DatabaseConnections, minConnections, 1000),
		"encryption-keys":      credential(c.EncryptionKeys, func(keys string) error { _, err := keyring.Parse(keys); return err }),
		"admin-key":            credential(c.AdminKey, auth.CheckToken),
		"service-token":        when(!allInOne || c.ServiceToken != "", credential(c.ServiceToken, checkServiceToken)),

		"http":                 address(c.HTTP),
		"grpc":                 address(c.GRPC),
		"public-url":           when(c.PublicURL != "", webURL(c.PublicURL)),
		"registration-targets": targets(c.RegistrationTargets),
		"materializer-targets": targets(c.MaterializerTargets),

		"tls-cert-file": when(c.TLS.CertFile == "" && c.TLS.KeyFile+c.TLS.CAFile != "", "is needed with a TLS key or authority"),
		"tls-key-file":  when(c.TLS.KeyFile == "" && c.TLS.CertFile != "", "is needed with a TLS certificate"),

		"egress-dns":       when(c.EgressDNS != "", address(c.EgressDNS)),
		"egress-proxy":     when(c.EgressProxy != "", webURL(c.EgressProxy)),
		"egress-cert-file": when(c.EgressCertFile == "" && c.EgressKeyFile != "", "is needed with its key"),
		"egress-key-file":  when(c.EgressKeyFile == "" && c.EgressCertFile != "", "is needed with its certificate"),

		"sender-slots":        between(c.SenderSlots, 1, 100_000),
		"sender-memory-mib":   between(c.SenderMemoryMiB, 1, 65_536),
		"team-key-rate":       between(c.TeamKeyRate, 1, 1_000_000),
		"chorus-max-attempts": between(c.ChorusMaxAttempts, 1, chorus.MostAttempts),
		"request-timeout":     between(c.RequestTimeout, 100*time.Millisecond, 30*time.Second),
		"shutdown-timeout":    between(c.ShutdownTimeout, time.Second, time.Hour),

		"log-level":  oneOf(c.LogLevel, "debug", "info", "warn", "error"),
		"log-format": oneOf(c.LogFormat, "json", "text"),
		"metrics":    when(c.Metrics != "", address(c.Metrics)),
		"pprof":      when(c.Pprof != "", address(c.Pprof)),
	}
	var faults []error
	for _, name := range names {
		if problem := problems[name]; problem != "" {
			faults = append(faults, fmt.Errorf("%s (--%s) %s", Variable(name), name, problem))
		}
	}
	return errors.Join(faults...)
}

// Each of these returns what is wrong with a value, or "".

func when(condition bool, problem string) string {
	if condition {
		return problem
	}
	return ""
}

func between[N int | time.Duration](value, least, most N) string {
	return when(value < least || value > most, fmt.Sprintf("is %v and must be from %v to %v", value, least, most))
}

func oneOf(value string, allowed ...string) string {
	return when(!slices.Contains(allowed, value), fmt.Sprintf("is %q and must be one of %s", value, strings.Join(allowed, ", ")))
}

func credential(value string, check func(string) error) string {
	if value == "" {
		return "is not set" + howToMake
	}
	if err := check(value); err != nil {
		return "is not valid: " + err.Error() + howToMake
	}
	return ""
}

func checkServiceToken(token string) error {
	if len(token) < minServiceToken || !ascii.Visible(token) {
		return fmt.Errorf("it must be at least %d random characters, without spaces", minServiceToken)
	}
	return nil
}

func address(value string) string {
	_, port, _ := net.SplitHostPort(value)
	_, err := strconv.ParseUint(port, 10, 16)
	return when(err != nil, fmt.Sprintf("has %q where host:port belongs", value))
}

func targets(list List) string {
	for _, target := range list {
		if problem := cmp.Or(address(target), when(target[0] == ':', fmt.Sprintf("has %q, without a host", target))); problem != "" {
			return problem
		}
	}
	return when(len(list) == 0, "is not set; it lists the replicas' gRPC addresses as host:port")
}

func webURL(value string) string {
	parsed, err := url.Parse(value)
	return when(err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https"), "must be an http or https URL")
}
