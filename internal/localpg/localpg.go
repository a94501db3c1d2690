// Package localpg runs a private PostgreSQL server from an installed copy. The server listens on loopback only, asks
// for a password, and stops when the process that started it does.
package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const pollInterval = 25 * time.Millisecond

// Config says where a server lives and how it is tuned.
type Config struct {
	// Dir is made on first use. It holds the files password, port and log, and the cluster in data.
	Dir string
	// Settings are server parameters, each as name=value. Without any, commits are durable.
	Settings []string
}

// Server is a running PostgreSQL.
type Server struct {
	// URL reaches the database "postgres" as the superuser. It stays the same over restarts while its port is free.
	URL string
	// Bin is the directory of the server's programs.
	Bin string

	log     string
	process *os.Process
	done    chan struct{}
}

// Start returns once the server takes connections. After an unclean stop, that includes recovery.
func Start(ctx context.Context, config Config) (*Server, error) {
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	held, err := lock(ctx, filepath.Join(dir, "lock"))
	if err != nil {
		return nil, err
	}
	defer held.Close()

	major, _ := strconv.Atoi(read(dir, "data/PG_VERSION"))
	bin, err := Find(major)
	if err != nil {
		return nil, err
	}
	if major == 0 {
		if err := initialize(ctx, bin, dir); err != nil {
			return nil, err
		}
	}
	port, err := choosePort(ctx, dir)
	if err != nil {
		return nil, err
	}
	server := &Server{
		URL: "postgres://postgres:" + read(dir, "password") + "@127.0.0.1:" + port + "/postgres?sslmode=disable",
		Bin: bin, log: filepath.Join(dir, "log"), done: make(chan struct{}),
	}
	settings := append([]string{"port=" + port, "listen_addresses=127.0.0.1", "unix_socket_directories="}, config.Settings...)
	if err := server.launch(ctx, filepath.Join(dir, "data"), held, settings); err != nil {
		return nil, fmt.Errorf("start %s/postgres: %w", bin, err)
	}
	if err := server.awaitReady(ctx); err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

// read returns the text of a small file, or "" if there is none.
func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}

// initialize makes the cluster under another name first, so that an interrupted run leaves no half of one.
func initialize(ctx context.Context, bin, dir string) error {
	fresh, passwordPath := filepath.Join(dir, "data.new"), filepath.Join(dir, "password")
	if err := errors.Join(os.RemoveAll(fresh), os.Mkdir(fresh, 0o700), handOver(fresh),
		os.WriteFile(passwordPath, []byte(rand.Text()+"\n"), 0o600), handOver(passwordPath)); err != nil {
		return err
	}
	data, err := os.Open(fresh)
	if err != nil {
		return err
	}
	defer data.Close()
	password, err := os.Open(passwordPath)
	if err != nil {
		return err
	}
	defer password.Close()
	initdb := command(ctx, filepath.Join(bin, "initdb"), data,
		"--username=postgres", "--auth=scram-sha-256", "--pwfile=/dev/stdin", "--encoding=UTF8", "--locale=C")
	initdb.Stdin = password
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("run %s: %w\n%s", initdb.Path, err, out)
	}
	return os.Rename(fresh, filepath.Join(dir, "data"))
}

// choosePort prefers the port of the last run.
func choosePort(ctx context.Context, dir string) (string, error) {
	var listen net.ListenConfig
	listener, err := listen.Listen(ctx, "tcp", "127.0.0.1:"+read(dir, "port"))
	if err != nil {
		if listener, err = listen.Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
			return "", err
		}
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(listener.Close(), os.WriteFile(filepath.Join(dir, "port"), []byte(port+"\n"), 0o600))
}

func (s *Server) launch(ctx context.Context, dataPath string, held *os.File, settings []string) error {
	// We hold the lock, so this file is stale; by now its process id may be someone else's.
	if err := os.Remove(filepath.Join(dataPath, "postmaster.pid")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, err := os.Open(dataPath)
	if err != nil {
		return err
	}
	defer data.Close()
	log, err := os.OpenFile(s.log, os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := command(context.WithoutCancel(ctx), filepath.Join(s.Bin, "postgres"), data)
	for _, setting := range settings {
		cmd.Args = append(cmd.Args, "-c", setting)
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, held)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process = cmd.Process
	release, err := Tether(cmd.Process.Pid)
	if err != nil {
		return errors.Join(err, cmd.Process.Signal(syscall.SIGQUIT), cmd.Wait())
	}
	go func() {
		_ = cmd.Wait() // the log has the cause
		release()
		close(s.done)
	}()
	return nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	for {
		conn, err := pgconn.Connect(ctx, s.URL)
		if err == nil {
			return conn.Close(ctx)
		}
		const invalidPassword = "28P01"
		if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.Code == invalidPassword {
			return fmt.Errorf("the private PostgreSQL refuses the password in %s: %w", filepath.Dir(s.log), refused)
		}
		select {
		case <-s.done:
			return fmt.Errorf("PostgreSQL stopped as it started:\n%s", read(filepath.Split(s.log)))
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// PID is the id of the server's first process, and of its process group.
func (s *Server) PID() int { return s.process.Pid }

// Done is closed when the server has stopped, for whatever reason.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop shuts the server down cleanly, and waits for it.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Crash stops the server without a checkpoint, and waits for it. The next start recovers from the write-ahead log.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

func (s *Server) end(signal os.Signal) {
	_ = s.process.Signal(signal) // it may have ended already
	<-s.done
}
