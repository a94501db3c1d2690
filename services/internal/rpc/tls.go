package rpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/hookwharf/hookwharf/services/internal/pemtext"
)

// TLS names the files that secure gRPC, for a process's server and its clients alike.
type TLS struct {
	CertFile, KeyFile string
	// CAFile makes it mutual: each side must show a certificate from this authority.
	CAFile string
	// ServerName is what clients expect in a server's certificate. They dial replicas by address.
	ServerName string
}

// Credentials returns plain text when no file is named. Otherwise each handshake reads the files afresh, so a renewed
// certificate needs no restart.
func (t TLS) Credentials() (credentials.TransportCredentials, error) {
	if t.CertFile == "" && t.CAFile == "" {
		return insecure.NewCredentials(), nil
	}
	first, err := t.load()
	return renewing{first, t}, err
}

func (t TLS) load() (credentials.TransportCredentials, error) {
	config, err := t.LoadConfig()
	if err != nil {
		return nil, err
	}
	return credentials.NewTLS(config), nil
}

// LoadConfig reads the files.
func (t TLS) LoadConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS13}
	if t.CertFile != "" {
		pair, err := loadKeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("load the certificate %s: %w", t.CertFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.CAFile != "" {
		authority := x509.NewCertPool()
		if err := AppendAuthority(authority, t.CAFile); err != nil {
			return nil, err
		}
		config.RootCAs, config.ClientCAs, config.ClientAuth = authority, authority, tls.RequireAndVerifyClientCert
	}
	return config, nil
}

func loadKeyPair(certificatePath, keyPath string) (tls.Certificate, error) {
	certificate, certificateErr := pemtext.ReadFile(certificatePath)
	key, keyErr := pemtext.ReadFile(keyPath)
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// AppendAuthority adds the certificates of a PEM file to pool.
func AppendAuthority(pool *x509.CertPool, path string) error {
	text, err := pemtext.ReadFile(path)
	if err != nil {
		return fmt.Errorf("load the certificate authority: %w", err)
	}
	if !pool.AppendCertsFromPEM(text) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return nil
}

type renewing struct {
	credentials.TransportCredentials
	files TLS
}

func (r renewing) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	current, err := r.files.load()
	if err != nil {
		return nil, nil, err
	}
	return current.ClientHandshake(ctx, cmp.Or(r.files.ServerName, authority), conn)
}

func (r renewing) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	current, err := r.files.load()
	if err != nil {
		return nil, nil, err
	}
	return current.ServerHandshake(conn)
}

func (r renewing) Clone() credentials.TransportCredentials { return r }
