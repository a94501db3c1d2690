package config

type setting struct {
	// name is the flag's; see Variable.
	name  string
	value any
	// readBy is nil when every service reads it.
	readBy []Role
	usage  string
}

type group struct {
	title    string
	settings []setting
}

// groups is the one table from which flags, variables and the reference page come.
func (c *Config) groups() []group {
	var (
		stateful     = []Role{Registration, Materializer}
		registration = []Role{Registration}
		sender       = []Role{Sender}
		gateway      = []Role{Gateway}
		guards       = []Role{Registration, Sender}
	)
	return []group{
		{"Database and credentials", []setting{
			{"database-url", &c.DatabaseURL, stateful, "PostgreSQL 15 or newer, as postgres://user:password@host:5432/database."},
			{"database-connections", &c.DatabaseConnections, stateful, "The most connections that each of the two services opens."},
			{"encryption-keys", &c.EncryptionKeys, stateful, "Keys for secrets at rest, separated by commas. The first encrypts; all decrypt."},
			{"admin-key", &c.AdminKey, registration, "The first admin API key. It is stored on first use; once revoked, it stays revoked."},
			{"service-token", &c.ServiceToken, []Role{Materializer, Sender}, "What a sender shows a materializer. An all-in-one process needs it only to admit other senders."},
		}},
		{"Addresses", []setting{
			{"http", &c.HTTP, nil, "Where to serve HTTP: /healthz and /readyz, and on a gateway the API and the dashboard."},
			{"grpc", &c.GRPC, stateful, "Where to serve gRPC."},
			{"public-url", &c.PublicURL, gateway, "How browsers reach the gateway, for sign-in links. Unset, it is taken from each request."},
			{"registration-targets", &c.RegistrationTargets, gateway, "The registration replicas, as host:port, separated by commas. Names are looked up every 5 seconds."},
			{"materializer-targets", &c.MaterializerTargets, []Role{Gateway, Sender}, "The materializer replicas, as host:port, separated by commas. A sender must reach each one, so do not name a load balancer."},
		}},
		{"TLS for gRPC", []setting{
			{"tls-cert-file", &c.TLS.CertFile, nil, "This process's certificate, as a server and as a client. The files are read again at each handshake."},
			{"tls-key-file", &c.TLS.KeyFile, nil, "The certificate's key."},
			{"tls-ca-file", &c.TLS.CAFile, nil, "Makes TLS mutual: every peer must show a certificate from this authority."},
			{"tls-server-name", &c.TLS.ServerName, []Role{Gateway, Sender}, "The name that servers' certificates must bear."},
		}},
		{"Egress", []setting{
			{"egress-allow", &c.EgressAllow, guards, "Private networks that the operator's own webhooks may reach, as CIDRs separated by commas."},
			{"team-egress-allow", &c.TeamEgressAllow, guards, "Private networks that teams' endpoints and callbacks may reach, by HTTP too."},
			{"egress-deny", &c.EgressDeny, guards, "Networks that no webhook may reach, even if they are public or on an allow list."},
			{"egress-dns", &c.EgressDNS, guards, "The DNS server for destinations, as host:port. Unset, it is the system's."},
			{"egress-proxy", &c.EgressProxy, sender, "An http or https proxy that every webhook goes through."},
			{"egress-ca-file", &c.EgressCAFile, sender, "Certificate authorities to trust for receivers, beside the system's."},
			{"egress-cert-file", &c.EgressCertFile, sender, "A client certificate for receivers that ask for one."},
			{"egress-key-file", &c.EgressKeyFile, sender, "The client certificate's key."},
		}},
		{"Limits", []setting{
			{"sender-slots", &c.SenderSlots, sender, "The most requests that one sender has in flight."},
			{"sender-memory-mib", &c.SenderMemoryMiB, sender, "The most MiB of request bodies that one sender holds."},
			{"team-key-rate", &c.TeamKeyRate, registration, "Requests a second that one team key may make of one replica."},
			{"chorus-max-attempts", &c.ChorusMaxAttempts, stateful, "Sends of a Chorus delivery before it becomes a dead letter."},
			{"request-timeout", &c.RequestTimeout, []Role{Registration, Materializer, Gateway}, "How long an API call may take before it is answered with 503."},
			{"shutdown-timeout", &c.ShutdownTimeout, nil, "How long a stopping process may spend on the requests and deliveries under way."},
		}},
		{"Logs and diagnosis", []setting{
			{"log-level", &c.LogLevel, nil, "One of debug, info, warn and error."},
			{"log-format", &c.LogFormat, nil, "Either json or text. Logs go to standard error."},
			{"metrics", &c.Metrics, nil, "An address for /metrics. Unset, a gateway or all-in-one process serves none, and the others use their HTTP address."},
			{"pprof", &c.Pprof, nil, "An address for Go's profiler, at /debug/pprof/. It asks for no key: keep it on loopback."},
		}},
	}
}
