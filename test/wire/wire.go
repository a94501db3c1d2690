// Package wire is a TCP relay on loopback that a test can cut, slow down, stall or point elsewhere.
package wire

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Wire passes connections on to one address.
type Wire struct {
	listener net.Listener
	relays   sync.WaitGroup
	delay    atomic.Int64

	mu      sync.Mutex
	flowing *sync.Cond
	stalls  int
	target  string
	conns   map[net.Conn]bool // true if silenced; nil once closed
}

// New relays to target until it is closed.
func New(target string) (*Wire, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	w := &Wire{listener: listener, target: target, conns: map[net.Conn]bool{}}
	w.flowing = sync.NewCond(&w.mu)
	w.relays.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			w.relays.Go(func() { w.relay(conn) })
		}
	})
	return w, nil
}

// Addr is what to dial in place of the target.
func (w *Wire) Addr() string { return w.listener.Addr().String() }

// Cut closes the connections that are open. New ones work.
func (w *Wire) Cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn := range w.conns {
		_ = conn.Close()
	}
}

// Silence makes the open connections forward nothing and stay open, as in a failover that sends no RST. New ones work.
func (w *Wire) Silence() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn := range w.conns {
		w.conns[conn] = true
	}
}

// Redirect sends new connections to target.
func (w *Wire) Redirect(target string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.target = target
}

// Slow holds back every read by delay, until restore is called.
func (w *Wire) Slow(delay time.Duration) (restore func()) {
	w.delay.Add(int64(delay))
	return func() { w.delay.Add(-int64(delay)) }
}

// Stall forwards nothing and closes nothing, as a frozen peer would, until resume is called.
func (w *Wire) Stall() (resume func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stalls++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stalls--
		w.flowing.Broadcast()
	}
}

// Close ends every connection and waits for its relay.
func (w *Wire) Close() {
	_ = w.listener.Close()
	w.mu.Lock()
	for conn := range w.conns {
		_ = conn.Close()
	}
	w.conns = nil
	w.flowing.Broadcast()
	w.mu.Unlock()
	w.relays.Wait()
}

func (w *Wire) relay(client net.Conn) {
	defer client.Close()
	w.mu.Lock()
	target := w.target
	w.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()

	w.mu.Lock()
	if w.conns == nil {
		w.mu.Unlock()
		return
	}
	w.conns[client], w.conns[server] = false, false
	w.mu.Unlock()
	w.relays.Go(func() { w.forward(client, server) })
	w.forward(server, client)
}

// forward copies one direction, and then closes dst, which ends the other.
func (w *Wire) forward(dst, src net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := src.Read(buffer)
		time.Sleep(time.Duration(w.delay.Load()))
		w.mu.Lock()
		for (w.stalls > 0 || w.conns[src]) && w.conns != nil {
			w.flowing.Wait()
		}
		w.mu.Unlock()
		if err == nil {
			_, err = dst.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	_ = dst.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.conns, dst)
}
