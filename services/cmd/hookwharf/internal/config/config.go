// Package config holds the services' settings: their defaults, their flags and variables, and their one validation.
package config

import (
	"slices"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

// Role is what one process runs.
type Role string

// The roles.
const (
	All          Role = "all"
	Registration Role = "registration"
	Materializer Role = "materializer"
	Sender       Role = "sender"
	Gateway      Role = "gateway"
)

// Runs reports whether a process of this role runs any of the services.
func (r Role) Runs(services ...Role) bool { return r == All || slices.Contains(services, r) }

// Config is every setting. The table in settings.go describes each.
type Config struct {
	DatabaseURL         string
	DatabaseConnections int
	EncryptionKeys      string
	AdminKey            string
	ServiceToken        string

	HTTP, GRPC          string
	PublicURL           string
	RegistrationTargets List
	MaterializerTargets List
	TLS                 rpc.TLS

	EgressAllow, TeamEgressAllow  Networks
	EgressDeny                    Networks
	EgressDNS, EgressProxy        string
	EgressCAFile                  string
	EgressCertFile, EgressKeyFile string

	SenderSlots       int
	SenderMemoryMiB   int
	TeamKeyRate       int
	ChorusMaxAttempts int
	RequestTimeout    time.Duration
	ShutdownTimeout   time.Duration

	LogLevel       string
	LogFormat      string
	Metrics, Pprof string

	// IsDev is set by the dev command. It has no flag.
	IsDev bool
}

// Default has no credential, and listens on loopback only.
func Default() Config {
	return Config{
		DatabaseConnections: 20,
		HTTP:                "127.0.0.1:8080",
		GRPC:                "127.0.0.1:9090",
		TLS:                 rpc.TLS{ServerName: "hookwharf"},
		SenderSlots:         2048,
		SenderMemoryMiB:     64,
		TeamKeyRate:         auth.DefaultTeamKeyRate,
		ChorusMaxAttempts:   chorus.DefaultMaxAttempts,
		RequestTimeout:      15 * time.Second,
		// Four fifths of it cover the longest timeout that an endpoint may have.
		ShutdownTimeout: 90 * time.Second,
		LogLevel:        "info",
		LogFormat:       "json",
	}
}
