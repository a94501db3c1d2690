package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const (
	// The signatures of one event in signatureSampleInterval are verified.
	signatureSampleInterval = 61
	// tokenPath is the OAuth2 token endpoint, which issues accessToken.
	tokenPath   = "/token"
	accessToken = "bench-access-token"
)

// transport selects one of the receiver's listeners.
type transport int

const (
	overTCP transport = iota
	overTLS
	overMutualTLS
)

// receiver serves every endpoint of every side. It uses fasthttp because it shares the processors with what is measured.
type receiver struct {
	baseURLs map[transport]string
	// One self-signed certificate is the server's, the client's and the authority of both. caFile holds it.
	certificatePEM, keyPEM []byte
	caFile                 string

	tally atomic.Pointer[tally]

	mutex   sync.RWMutex
	targets []*target
}

// target is the receiver's side of one endpoint.
type target struct {
	profile, secret string
	transport       transport
	// requiresToken responds with 401 to a request without accessToken.
	requiresToken bool
	// respond returns the status, and may block. nil responds with 204 immediately.
	respond func(load.Mark) int
	// isUncounted excludes the endpoint's deliveries from the tally.
	isUncounted bool

	id, url string
}

func startReceiver(t *harness.Scope) *receiver {
	r := &receiver{baseURLs: map[transport]string{}, caFile: filepath.Join(t.TempDir(), "ca.pem")}
	r.certificatePEM, r.keyPEM = createCertificate(t)
	require.NoError(t, os.WriteFile(r.caFile, r.certificatePEM, 0o600))
	certificate, err := tls.X509KeyPair(r.certificatePEM, r.keyPEM)
	require.NoError(t, err)
	authorities := x509.NewCertPool()
	authorities.AddCert(certificate.Leaf)

	server := &fasthttp.Server{
		Handler: r.handleRequest, NoDefaultServerHeader: true, NoDefaultDate: true, NoDefaultContentType: true, Logger: discardLogger{},
	}
	for kind, config := range map[transport]*tls.Config{
		overTCP:       nil,
		overTLS:       {Certificates: []tls.Certificate{certificate}},
		overMutualTLS: {Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: authorities},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		scheme := "http://"
		if config != nil {
			scheme, listener = "https://", tls.NewListener(listener, config)
		}
		t.Cleanup(func() { _ = listener.Close() })
		r.baseURLs[kind] = scheme + listener.Addr().String()
		go server.Serve(listener) //nolint:errcheck // returns when the listener is closed
	}
	return r
}

// discardLogger drops fasthttp's errors about the connections of killed senders.
type discardLogger struct{}

func (discardLogger) Printf(string, ...any) {}

// addTarget registers a copy of the target, and returns the copy with its URL set.
func (r *receiver) addTarget(added target) *target {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	added.url = r.baseURLs[added.transport] + "/" + strconv.Itoa(len(r.targets))
	r.targets = append(r.targets, &added)
	return &added
}

func (r *receiver) handleRequest(exchange *fasthttp.RequestCtx) {
	request := &exchange.Request
	if string(request.Header.RequestURI()) == tokenPath {
		exchange.SuccessString("application/json", `{"access_token":"`+accessToken+`","token_type":"Bearer","expires_in":3600}`)
		return
	}
	index, err := fasthttp.ParseUint(request.Header.RequestURI()[1:])
	mark, hasMark := load.FindMark(request.Body())
	r.mutex.RLock()
	targets := r.targets
	r.mutex.RUnlock()
	if err != nil || index >= len(targets) || !hasMark {
		exchange.SetStatusCode(fasthttp.StatusNotFound)
		return
	}
	target, status := targets[index], fasthttp.StatusNoContent
	switch {
	case target.requiresToken && string(request.Header.Peek("Authorization")) != "Bearer "+accessToken:
		status = fasthttp.StatusUnauthorized
	case target.respond != nil:
		status = target.respond(mark)
	}
	exchange.SetStatusCode(status)
	tally := r.tally.Load()
	if tally == nil || target.isUncounted || status != fasthttp.StatusNoContent {
		return
	}
	getHeader := func(name string) string { return string(request.Header.Peek(name)) }
	if mark.Number%signatureSampleInterval == 0 && !load.Signed(target.profile, target.secret, getHeader, request.Body()) {
		tally.forged.Add(1)
	}
	tally.count(index, mark)
}

// createCertificate returns a self-signed certificate for 127.0.0.1, and its key.
func createCertificate(t *harness.Scope) (certificatePEM, keyPEM []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "bench"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(48 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
}
