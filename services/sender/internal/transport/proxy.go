package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

const maxProxyResponseBytes = 64 << 10

// dialThroughProxy opens a tunnel to address, which is the checked IP address and not the host name, so that the
// proxy cannot resolve the name to another. Only a failure that is independent of address is a local fault.
func (d *Dialer) dialThroughProxy(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.connectToProxy(ctx)
	if err != nil {
		return nil, err
	}
	tunnelCtx, stop := d.proxyProbe.cancelOnFault(ctx, d.checkProxy)
	status, err := d.sendProxyRequest(tunnelCtx, conn, http.MethodConnect, address, address)
	fault := stop()
	if err == nil && status/100 == 2 {
		return conn, nil
	}
	CloseSocket(conn)
	if err == nil {
		cause := fmt.Errorf("CONNECT %s returned status %d", address, status)
		if status == http.StatusProxyAuthRequired {
			return nil, newLocalFaultError(FaultProxy, cause)
		}
		detail := fmt.Sprintf("the egress proxy did not connect to the host and returned status %d", status)
		return nil, &Error{Code: CodeProxyFailure, Detail: detail, Cause: cause}
	}
	if fault == nil && !errors.Is(ctx.Err(), context.Canceled) {
		fault = d.proxyProbe.run(d.checkProxy)
	}
	if fault != nil {
		return nil, fault
	}
	return nil, &Error{Code: CodeProxyFailure, Detail: "the egress proxy did not connect to the host", Cause: err}
}

// connectToProxy has its own timeout and ignores ctx's: a receiver's slow name server can use up the request's deadline.
func (d *Dialer) connectToProxy(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	socket, err := d.DialTCP(ctx, "tcp", FormatAddress(d.Proxy))
	if err != nil {
		return nil, newLocalFaultError(FaultProxy, err)
	}
	if d.Proxy.Scheme != "https" {
		return socket, nil
	}
	config := d.GetTLSConfig().Clone()
	config.ServerName = d.Proxy.Hostname()
	conn := tls.Client(socket, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, newLocalFaultError(FaultProxy, err)
	}
	return conn, nil
}

// checkProxy sends a request that involves no destination. Any HTTP response shows a working proxy.
func (d *Dialer) checkProxy(ctx context.Context) error {
	conn, err := d.connectToProxy(ctx)
	if err != nil {
		return err
	}
	defer CloseSocket(conn)
	if _, err := d.sendProxyRequest(ctx, conn, http.MethodOptions, "*", d.Proxy.Host); err != nil {
		return newLocalFaultError(FaultProxy, err)
	}
	return nil
}

// sendProxyRequest reads the response up to the end of its headers. It closes proxy if ctx ends first.
func (d *Dialer) sendProxyRequest(ctx context.Context, proxy net.Conn, method, target, host string) (status int, err error) {
	stop := context.AfterFunc(ctx, func() { CloseSocket(proxy) })
	defer func() {
		if !stop() {
			err = fmt.Errorf("wait for the response to %s: %w", method, ctx.Err())
		}
	}()
	request := &http.Request{Method: method, URL: &url.URL{Opaque: target}, Host: host, Header: http.Header{"User-Agent": {"Hookwharf"}}}
	if user := d.Proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(proxy); err != nil {
		return 0, fmt.Errorf("send %s: %w", method, err)
	}
	// Single-byte reads leave the tunnel's first bytes unread, for protocols in which the server writes first.
	response, err := http.ReadResponse(bufio.NewReader(singleByteReader{io.LimitReader(proxy, maxProxyResponseBytes)}), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return 0, fmt.Errorf("read the response to %s: %w", method, err)
	}
	return response.StatusCode, nil
}

type singleByteReader struct{ io.Reader }

func (r singleByteReader) Read(buffer []byte) (int, error) {
	return r.Reader.Read(buffer[:min(len(buffer), 1)])
}

// FormatAddress returns the host:port of an http or https URL.
func FormatAddress(target *url.URL) string {
	defaultPort := "80"
	if target.Scheme == "https" {
		defaultPort = "443"
	}
	return net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), defaultPort))
}
