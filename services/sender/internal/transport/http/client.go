// Package http is the transport for HTTP receivers. It sends a request under one deadline, reads a bounded part of the
// response, follows no redirect, decompresses nothing, and resends only what the receiver provably did not process.
//
// fasthttp pools the connections, and encodes and parses HTTP/1.1, at about half the processor time of an
// http.Transport. HostClient.Do is not used: it cannot return a status that arrives during the upload or that precedes
// a malformed header, and it cannot tell whether a request reached the receiver. net/http implements HTTP/2, for
// receivers that need it (see needsHTTP2).
package http

import (
	"context"
	"errors"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// maxResends bounds the resends of an unprocessed request within one attempt.
const maxResends = 3

// errUnprocessed wraps the error of a request that the receiver provably did not process.
var errUnprocessed = errors.New("request not processed")

// Client implements transport.Transport.
type Client struct {
	dialer *transport.Dialer
	hosts  *hostTable
	tokens *tokenCache
	close  context.CancelFunc
}

// New returns a Client whose connections stay open until its Run returns.
func New(dialer *transport.Dialer) *Client {
	lifetime, cancel := context.WithCancel(context.Background())
	return &Client{dialer: dialer, hosts: newHostTable(lifetime, dialer), tokens: newTokenCache(), close: cancel}
}

// Run removes unused hosts. When ctx ends it closes all connections, which fails the requests in flight.
func (c *Client) Run(ctx context.Context) {
	defer c.close()
	for wait.Sleep(ctx, maxIdleTime/5) {
		c.hosts.removeUnused(time.Now())
	}
}

// ConnectionCount returns the number of open connections, idle ones included.
func (c *Client) ConnectionCount() int64 { return c.hosts.connectionCount.Load() }

// Send posts request to its destination's URL.
func (c *Client) Send(ctx context.Context, request *transport.Request) transport.Result {
	outgoing, err := newOutgoingRequest(request.Destination.GetUrl(), request.Headers, request.Body, request.Deadline)
	if err != nil {
		return transport.NewErrorResult(err)
	}
	var received response
	if request.Destination.GetOauth2() == nil {
		received, err = c.post(ctx, request.Destination, &outgoing)
	} else {
		received, err = c.postWithToken(ctx, request.Destination, &outgoing)
	}
	if err != nil {
		return transport.NewErrorResult(err)
	}
	return newResult(&outgoing, received)
}

// post sends request with the TLS identity of destination.
func (c *Client) post(ctx context.Context, destination *api.Destination, request *outgoingRequest) (response, error) {
	key := hostKey{isTLS: request.isTLS, authority: request.authority}
	if key.isTLS {
		key.identity = c.dialer.GetTLSIdentity(destination)
	}
	host := c.hosts.getHost(key)
	for resendCount := 0; ; resendCount++ {
		startedAt := time.Now()
		received, err := host.roundTrip(ctx, request, resendCount > 0)
		if err == nil {
			return received, nil
		}
		// What broke this connection has probably broken those that were idle before, and each would cost an attempt.
		host.invalidateIdle(startedAt)
		if !errors.Is(err, errUnprocessed) || resendCount == maxResends || ctx.Err() != nil {
			return response{}, err
		}
	}
}
