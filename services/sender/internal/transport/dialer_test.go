package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/egress"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	publicIPv4, publicIPv6 = "93.184.216.34", "2606:2800:220:1::1"
	requestTimeout         = 15 * time.Second
)

var (
	errServFail = &net.DNSError{Err: "server misbehaving", IsTemporary: true}
	errNoAnswer = &net.DNSError{Err: "i/o timeout", IsTimeout: true}
)

// stubNetwork is a resolver and a dialer that open no socket. Tests run it in a synctest bubble.
type stubNetwork struct {
	Dialer

	addresses string
	// lookupErrs are returned in turn, and the last one repeats. errNoAnswer blocks until the context ends.
	lookupErrs  []error
	rootErr     error
	lookupDelay time.Duration
	// connect handles a dial. By default it succeeds.
	connect func(ctx context.Context, address string) (net.Conn, error)

	mu              sync.Mutex
	dialedAddresses []string
}

func runWithStubNetwork(t *testing.T, name string, test func(*testing.T, *stubNetwork)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			network := &stubNetwork{addresses: publicIPv4, lookupErrs: []error{nil}, connect: connectToPipe(func(net.Conn) {})}
			network.Guard = egress.New([]netip.Prefix{netip.MustParsePrefix("10.7.0.0/16")}, egress.TeamSetting, network)
			network.DialTCP = func(ctx context.Context, _, address string) (net.Conn, error) {
				network.mu.Lock()
				network.dialedAddresses = append(network.dialedAddresses, address)
				network.mu.Unlock()
				return network.connect(ctx, address)
			}
			test(t, network)
			time.Sleep(probeTimeout) // lets a running probe end
		})
	})
}

func connectToPipe(serve func(net.Conn)) func(context.Context, string) (net.Conn, error) {
	return func(context.Context, string) (net.Conn, error) {
		client, server := net.Pipe()
		go serve(server)
		return client, nil
	}
}

func blockUntilDone(ctx context.Context, _ string) (net.Conn, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (n *stubNetwork) LookupNetIP(ctx context.Context, _, _ string) (addrs []netip.Addr, err error) {
	time.Sleep(n.lookupDelay)
	err = n.lookupErrs[0]
	n.lookupErrs = n.lookupErrs[min(1, len(n.lookupErrs)-1):]
	for text := range strings.FieldsSeq(n.addresses) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, blockIfNoAnswer(ctx, err)
}

func (n *stubNetwork) LookupNS(ctx context.Context, _ string) ([]*net.NS, error) {
	return nil, blockIfNoAnswer(ctx, n.rootErr)
}

func blockIfNoAnswer(ctx context.Context, err error) error {
	if err == error(errNoAnswer) { //nolint:errorlint // identity is intended
		<-ctx.Done()
	}
	return err
}

func (n *stubNetwork) getDials() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dialedAddresses)
}

// dialHost returns the zero Result on success.
func (n *stubNetwork) dialHost(address string, willEncrypt bool) Result {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	conn, err := n.Dial(ctx, address, willEncrypt)
	if err != nil {
		return NewErrorResult(err)
	}
	CloseSocket(conn)
	return Result{}
}

func TestDial_NeverDialsDeniedAddress(t *testing.T) {
	runWithStubNetwork(t, "private", func(t *testing.T, network *stubNetwork) {
		require.Zero(t, network.dialHost("example.com:443", true))
		network.addresses = publicIPv4 + " 10.0.0.1"
		for _, host := range []string{"example.com", "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]", "100.64.0.1"} {
			result := network.dialHost(host+":443", true)
			require.Equal(t, CodeDestinationDenied, result.ErrorCode, host)
			require.ErrorContains(t, result.Cause, egress.TeamSetting)
			require.NotRegexp(t, `\d`, result.ErrorDetail)
		}
		require.Equal(t, []string{publicIPv4 + ":443"}, network.getDials())
	})
	runWithStubNetwork(t, "unencrypted", func(t *testing.T, network *stubNetwork) {
		network.RequireTLS = true
		require.Equal(t, CodeDestinationDenied, network.dialHost("billing:8080", false).ErrorCode)
		network.addresses = "10.7.0.9"
		require.Zero(t, network.dialHost("billing:8080", false))
		require.Equal(t, []string{"10.7.0.9:8080"}, network.getDials())
	})
}

func TestDial_ClassifiesErrorOfAllAddresses(t *testing.T) {
	for cause, code := range map[error]string{
		syscall.ECONNREFUSED: CodeConnectionRefused, syscall.EHOSTUNREACH: CodeConnectionFailed, os.ErrDeadlineExceeded: CodeTimeout,
		syscall.EMFILE: CodeLocalFault, syscall.ENFILE: CodeLocalFault,
	} {
		runWithStubNetwork(t, cause.Error(), func(t *testing.T, network *stubNetwork) {
			network.addresses = publicIPv6 + " " + publicIPv4
			network.connect = func(_ context.Context, address string) (net.Conn, error) {
				if strings.HasPrefix(address, "[") {
					return nil, &net.OpError{Op: "dial", Err: syscall.ENETUNREACH}
				}
				return nil, &net.OpError{Op: "dial", Err: cause}
			}
			result := network.dialHost("example.com:443", true)
			require.Equal(t, code, result.ErrorCode)
			require.Equal(t, code == CodeLocalFault, result.Class == api.OutcomeClass_OUTCOME_CLASS_LOCAL_FAULT)
			require.Equal(t, publicIPv4+":443", network.getDials()[0])
			require.Equal(t, code != CodeLocalFault, len(network.getDials()) == 2)
		})
	}
}

func TestDial_RacesAddresses(t *testing.T) {
	runWithStubNetwork(t, "unresponsive IPv4", func(t *testing.T, network *stubNetwork) {
		network.addresses = "93.184.216.1 93.184.216.2 93.184.216.3 " + publicIPv6
		connect := network.connect
		network.connect = func(ctx context.Context, address string) (net.Conn, error) {
			if strings.HasPrefix(address, "[") {
				return connect(ctx, address)
			}
			return blockUntilDone(ctx, address)
		}
		startedAt := time.Now()
		require.Zero(t, network.dialHost("example.com:443", true))
		require.Equal(t, attemptDelay, time.Since(startedAt)) // on the bubble's clock
	})
	runWithStubNetwork(t, "many unresponsive addresses", func(t *testing.T, network *stubNetwork) {
		for index := range 200 {
			network.addresses += fmt.Sprintf(" 93.184.217.%d", index)
		}
		pending := make(chan struct{}, maxPendingDials)
		network.connect = func(ctx context.Context, address string) (net.Conn, error) {
			select {
			case pending <- struct{}{}:
				defer func() { <-pending }()
			default:
				t.Error("more than maxPendingDials dials are pending")
			}
			return blockUntilDone(ctx, address)
		}
		require.Equal(t, CodeTimeout, network.dialHost("example.com:443", true).ErrorCode)
		require.Greater(t, len(network.getDials()), maxPendingDials)
	})
}

func TestDial_AttributesDNSFailure(t *testing.T) {
	errNotFound, errRefused := &net.DNSError{IsNotFound: true}, &net.DNSError{Err: "server misbehaving"}
	errDescriptors := &net.DNSError{Err: "dial udp: socket: " + syscall.EMFILE.Error(), IsTemporary: true}
	for name, test := range map[string]struct {
		lookupErrs []error
		rootErr    error
		code       string
		fault      LocalFault
	}{
		"SERVFAIL for all":          {[]error{errServFail}, errServFail, CodeLocalFault, FaultResolver},
		"timeout for all":           {[]error{errNoAnswer}, errNoAnswer, CodeLocalFault, FaultResolver},
		"no descriptors":            {[]error{errDescriptors}, nil, CodeLocalFault, FaultFileDescriptors},
		"SERVFAIL for the name":     {[]error{errServFail}, nil, CodeDNSFailure, ""},
		"timeout for the name":      {[]error{errNoAnswer}, nil, CodeDNSFailure, ""},
		"root refused":              {[]error{errServFail}, errRefused, CodeDNSFailure, ""},
		"root not found":            {[]error{errServFail}, errNotFound, CodeDNSFailure, ""},
		"name not found":            {[]error{errNotFound}, errServFail, CodeDNSFailure, ""},
		"recovery before the probe": {[]error{errServFail, nil}, nil, "", ""},
	} {
		runWithStubNetwork(t, name, func(t *testing.T, network *stubNetwork) {
			network.lookupErrs, network.rootErr = test.lookupErrs, test.rootErr
			startedAt := time.Now()
			result := network.dialHost("example.com:443", true)
			require.Equal(t, test.code, result.ErrorCode)
			require.Equal(t, test.fault, result.LocalFault)
			if test.fault != "" {
				require.LessOrEqual(t, time.Since(startedAt), probeDelay+probeTimeout) // on the bubble's clock
			}
			network.lookupErrs = []error{nil}
			require.Zero(t, network.dialHost("example.com:443", true))
		})
	}
}

// serveProxy writes responses[method] to each request. With "" it stays silent, and without an entry it closes.
func serveProxy(responses map[string]string) func(net.Conn) {
	return func(conn net.Conn) {
		defer conn.Close()
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		if response, ok := responses[request.Method]; ok {
			_, _ = io.WriteString(conn, response)
			_, _ = io.Copy(io.Discard, conn)
		}
	}
}

func TestDial_AttributesProxyFailure(t *testing.T) {
	const badRequest = "HTTP/1.1 400 Bad Request\r\n\r\n"
	respond := func(responses map[string]string) func(context.Context, string) (net.Conn, error) {
		return connectToPipe(serveProxy(responses))
	}
	for name, test := range map[string]struct {
		connect      func(context.Context, string) (net.Conn, error)
		lookupDelay  time.Duration
		isLocalFault bool
	}{
		"refuses connections": {connect: func(context.Context, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }, isLocalFault: true},
		"drops SYN":           {connect: blockUntilDone, isLocalFault: true},
		"closes for all":      {connect: respond(nil), isLocalFault: true},
		"silent for all":      {connect: respond(map[string]string{"CONNECT": "", "OPTIONS": ""}), isLocalFault: true},
		"rejects credentials": {connect: respond(map[string]string{"CONNECT": "HTTP/1.1 407 Who\r\n\r\n"}), isLocalFault: true},
		"502 for the host":    {connect: respond(map[string]string{"CONNECT": "HTTP/1.1 502 Bad Gateway\r\n\r\n"})},
		"closes for the host": {connect: respond(map[string]string{"OPTIONS": badRequest})},
		"silent for the host": {connect: respond(map[string]string{"CONNECT": "", "OPTIONS": badRequest})},
		"lookup used the deadline": {lookupDelay: requestTimeout, connect: func(ctx context.Context, address string) (net.Conn, error) {
			if time.Sleep(time.Millisecond); ctx.Err() != nil {
				return nil, ctx.Err()
			}
			return respond(map[string]string{"CONNECT": "", "OPTIONS": badRequest})(ctx, address)
		}},
	} {
		runWithStubNetwork(t, name, func(t *testing.T, network *stubNetwork) {
			network.connect, network.lookupDelay = test.connect, test.lookupDelay
			network.Proxy = &url.URL{Scheme: "http", Host: "proxy.test", User: url.UserPassword("fleet", "SECRET")}
			result := network.dialHost("example.com:443", true)
			require.Equal(t, test.isLocalFault, result.LocalFault == FaultProxy)
			require.Equal(t, !test.isLocalFault, result.ErrorCode == CodeProxyFailure)
			require.NotContains(t, fmt.Sprint(result), "SECRET")
		})
	}
}

func TestDial_AsksProxyForCheckedAddress(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		runWithStubNetwork(t, scheme, func(t *testing.T, network *stubNetwork) {
			authority, requests := testcert.NewAuthority(t), make(chan *http.Request, 1)
			serverConfig := &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "proxy.test").Certificate}}
			network.GetTLSConfig = func() *tls.Config { return &tls.Config{RootCAs: authority.NewPool()} }
			network.Proxy = &url.URL{Scheme: scheme, Host: "proxy.test:3128", User: url.UserPassword("fleet", "p@ss")}
			network.connect = connectToPipe(func(conn net.Conn) {
				defer CloseSocket(conn)
				if scheme == "https" {
					conn = tls.Server(conn, serverConfig)
				}
				request, _ := http.ReadRequest(bufio.NewReader(conn))
				requests <- request
				_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\nINFO")
			})

			require.Equal(t, CodeDestinationDenied, network.dialHost("10.0.0.1:443", true).ErrorCode)
			conn, err := network.Dial(t.Context(), "example.com:8443", true)
			require.NoError(t, err)
			greeting, _ := io.ReadAll(conn)
			require.Equal(t, "INFO", string(greeting))
			require.Equal(t, []string{"proxy.test:3128"}, network.getDials())
			request := <-requests
			require.Equal(t, "CONNECT "+publicIPv4+":8443", request.Method+" "+request.RequestURI)
			require.Equal(t, "Basic ZmxlZXQ6cEBzcw==", request.Header.Get("Proxy-Authorization"))
		})
	}
}
