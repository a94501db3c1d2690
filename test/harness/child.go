package harness

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
)

// Child is a running program. It ends with the test, and with the test's process.
type Child struct {
	t      TB
	cmd    *exec.Cmd
	output *output
	done   chan struct{}
	err    error
}

// Background starts a program and keeps what it writes.
func Background(t TB, cmd *exec.Cmd) *Child {
	t.Helper()
	child := spawn(t, cmd, &output{})
	t.Cleanup(child.Kill)
	return child
}

func spawn(t TB, cmd *exec.Cmd, out *output) *Child {
	t.Helper()
	cmd.Stdout, cmd.Stderr = out, out
	require.NoError(t, cmd.Start())
	release, err := localpg.Tether(cmd.Process.Pid)
	require.NoError(t, err)
	child := &Child{t: t, cmd: cmd, output: out, done: make(chan struct{})}
	t.Cleanup(func() { reportDataRace(t, out.String()) })
	go func() {
		child.err = cmd.Wait()
		release()
		close(child.done)
	}()
	return child
}

// reportDataRace fails the test if logs has a report of the race detector, which a binary built with -race writes.
func reportDataRace(t TB, logs string) {
	t.Helper()
	if _, report, found := strings.Cut(logs, "WARNING: DATA RACE"); found {
		report, _, _ = strings.Cut(report, "==================")
		t.Errorf("a process reported a data race:%s", report)
	}
}

// PID is the process's id.
func (c *Child) PID() int { return c.cmd.Process.Pid }

// Logs is what the program has written so far.
func (c *Child) Logs() string { return c.output.String() }

// Running is true of a frozen process too.
func (c *Child) Running() bool {
	if c == nil {
		return false
	}
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

// Signal does nothing to a process that has ended.
func (c *Child) Signal(signal os.Signal) { _ = c.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits.
func (c *Child) Kill() {
	if c.Running() {
		c.Signal(syscall.SIGKILL)
		<-c.done
	}
}

// Stop sends SIGTERM, and requires a clean exit.
func (c *Child) Stop() {
	c.t.Helper()
	c.Signal(syscall.SIGTERM)
	require.NoError(c.t, c.Wait(), c.Logs())
}

// Wait returns how the program ended.
func (c *Child) Wait() error {
	c.t.Helper()
	select {
	case <-c.done:
	case <-time.After(WaitTimeout):
		require.FailNow(c.t, "the program did not end", c.Logs())
	}
	return c.err
}

// Await is WaitUntil, and fails at once if the program ends.
func (c *Child) Await(condition func() bool, description ...any) {
	c.t.Helper()
	WaitUntil(c.t, func() bool {
		running := c.Running()
		holds := condition()
		if !holds && !running {
			require.FailNow(c.t, "the program ended", "%v\n%s", c.err, c.Logs())
		}
		return holds
	}, description...)
}

type output struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}

// FreeAddress returns a loopback address that stays free for the rest of the test, across restarts of whatever listens
// on it. Its port is below those that the kernel hands out, and a UDP socket of the same number tells other tests.
func FreeAddress(t TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := net.Listen("tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	require.FailNow(t, "no port is free")
	return ""
}

// Listening reports whether something accepts connections at the address.
func Listening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
