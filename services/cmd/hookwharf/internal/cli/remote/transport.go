package remote

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/restclient"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

// isURL reports whether a target is the gateway's URL, as opposed to a gRPC address.
func isURL(target string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(target), "://")
	return scheme == "http" || scheme == "https"
}

// getServiceURL returns HOOKWHARF_URL. Without a scheme, it is http for a loopback host and https for any other.
func getServiceURL() string {
	address := strings.TrimRight(strings.TrimSpace(os.Getenv(devenv.URL)), "/")
	if address == "" || strings.Contains(address, "://") {
		return address
	}
	if parsed, err := url.Parse("http://" + address); err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()) {
		return parsed.String()
	}
	return "https://" + address
}

// configureTransport sets up REST for a target that is a URL, and otherwise gRPC's TLS.
func (s *session) configureTransport() (err error) {
	usesREST := isURL(s.config.Target)
	if !usesREST && isURL(s.config.EmitTarget) {
		return errors.New("--emit-target is a gRPC address, as host:port; give a URL as --grpc-target or in " + devenv.URL)
	}
	if s.tls.CertFile != "" && !usesREST {
		s.tls.ServerName = cmp.Or(s.tls.ServerName, config.Default().TLS.ServerName)
	}
	var tlsConfig *tls.Config
	if s.tls != (rpc.TLS{}) {
		if tlsConfig, err = s.tls.LoadConfig(); err != nil {
			return err
		}
		// A proxy may not offer TLS 1.3, which the services require of each other.
		tlsConfig.ServerName, tlsConfig.MinVersion = s.tls.ServerName, tls.VersionTLS12
	}
	switch {
	case usesREST:
		s.config.Transport, err = restclient.New(s.config.Target, tlsConfig)
	case s.tls.CAFile != "" || s.tls.CertFile != "":
		s.config.DialOptions = []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(tlsConfig))}
	}
	return err
}
