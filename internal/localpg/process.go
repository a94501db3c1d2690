package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// Account returns whom PostgreSQL's programs run as: nil for the present user, unless that is root, which they refuse.
func Account() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	account := &syscall.Credential{Uid: nobody, Gid: nobody}
	if known, err := user.Lookup("postgres"); err == nil {
		uid, _ := strconv.ParseUint(known.Uid, 10, 32)
		gid, _ := strconv.ParseUint(known.Gid, 10, 32)
		account.Uid, account.Gid = uint32(uid), uint32(gid)
	}
	return account
}

// handOver gives a path to the account.
func handOver(path string) error {
	if account := Account(); account != nil {
		return os.Chown(path, int(account.Uid), int(account.Gid))
	}
	return nil
}

// command prepares a PostgreSQL program to work on the open data directory. The program has its own process group,
// so that Ctrl-C does not stop it before its clients have drained.
func command(ctx context.Context, program string, data *os.File, args ...string) *exec.Cmd {
	path := data.Name()
	if Account() != nil && runtime.GOOS == "linux" {
		// The account may not be able to enter the directory's ancestors, such as /root.
		path = "/proc/self/fd/3"
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"-D", path}, args...)...) //nolint:gosec // the user's own installation
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}
	cmd.ExtraFiles = []*os.File{data}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: Account()}
	return cmd
}

// Tether sends the process SIGINT if this one dies, however it dies. Call release once the process has ended.
func Tether(pid int) (release func(), err error) {
	watcher := exec.Command("/bin/sh", "-c", `read -r _ || kill -INT "$0"`, strconv.Itoa(pid)) //nolint:gosec // a number
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := watcher.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watcher.Start(); err != nil {
		return nil, err
	}
	return func() {
		_, _ = pipe.Write([]byte("\n"))
		_ = watcher.Wait()
	}, nil
}

// An orphaned server needs a moment to shut down.
const lockPatience = 15 * time.Second

// lock takes the file's lock. Every process of the server inherits it, so whoever holds it knows that none is left.
func lock(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			_ = file.Close()
			return nil, fmt.Errorf("another PostgreSQL server holds %s: %w", path, err)
		}
		time.Sleep(pollInterval)
	}
}
