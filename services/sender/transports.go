package sender

import (
	"crypto/tls"
	"maps"
	"net"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport/http"
)

// The types that an implementation of Config.Transports needs.
type (
	Transport        = transport.Transport
	TransportFactory = transport.Factory
	TransportRequest = transport.Request
	TransportResult  = transport.Result
	Dialer           = transport.Dialer
)

// NewErrorResult returns the result of a request that failed with err, such as an error of a Dialer.
func NewErrorResult(err error) TransportResult { return transport.NewErrorResult(err) }

type transportKey struct {
	destinationType string
	egress          api.Egress
}

// collectFactories returns the built-in transports and those of config, by destination type.
func collectFactories(config Config) map[string]TransportFactory {
	factories := map[string]TransportFactory{
		"http": func(dialer *Dialer) Transport { return http.New(dialer) },
	}
	maps.Copy(factories, config.Transports)
	return factories
}

func newDialers(config Config, getTLSConfig func() *tls.Config) map[api.Egress]*Dialer {
	// TCP keep-alive would cost four system calls for each connection, and idle ones are closed within a minute.
	dialTCP := (&net.Dialer{KeepAlive: -1}).DialContext
	return map[api.Egress]*Dialer{
		api.Egress_EGRESS_TEAM:     {Guard: config.TeamGuard, RequireTLS: true, DialTCP: dialTCP, Proxy: config.Proxy, GetTLSConfig: getTLSConfig},
		api.Egress_EGRESS_OPERATOR: {Guard: config.OperatorGuard, DialTCP: dialTCP, Proxy: config.Proxy, GetTLSConfig: getTLSConfig},
	}
}

func newTransports(factories map[string]TransportFactory, dialers map[api.Egress]*Dialer) map[transportKey]Transport {
	transports := map[transportKey]Transport{}
	for destinationType, newTransport := range factories {
		for egress, dialer := range dialers {
			transports[transportKey{destinationType, egress}] = newTransport(dialer)
		}
	}
	return transports
}
