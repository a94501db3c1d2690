package testdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hookwharf/hookwharf/internal/localpg"
)

// URLVariable names a server for the tests to use, as its superuser, in place of a throwaway one.
const URLVariable = "HOOKWHARF_TEST_DATABASE_URL"

// All of a user's test processes share one throwaway cluster. Each holds a shared lock on the file "users". The first
// starts a copy of itself as the keeper, which runs the cluster until that lock has been free for a while.
const (
	keeperVariable = "HOOKWHARF_TEST_KEEPER"
	linger         = 20 * time.Second
)

// Kept here so that the collector does not close it.
var usersLock *os.File

func init() {
	if dir := os.Getenv(keeperVariable); dir != "" {
		if err := keep(dir); err != nil {
			fmt.Println(strings.ReplaceAll(err.Error(), "\n", " "))
		}
		os.Exit(0)
	}
}

// Cluster returns the superuser's URL of the shared server.
var Cluster = sync.OnceValues(func() (string, error) {
	if url := os.Getenv(URLVariable); url != "" {
		return url, nil
	}
	dir := filepath.Join(os.TempDir(),
		fmt.Sprintf("hookwharf-test-%d-%08x", os.Geteuid(), crc32.ChecksumIEEE([]byte(os.Getenv(localpg.BinVariable)))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	var err error
	if usersLock, err = flock(dir, "users", syscall.LOCK_SH); err != nil {
		return "", err
	}
	starting, err := flock(dir, "starting", syscall.LOCK_EX)
	if err != nil {
		return "", err
	}
	defer starting.Close()
	vacant, err := flock(dir, "keeper", syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		url, err := os.ReadFile(filepath.Join(dir, "url"))
		return string(url), err
	}
	defer vacant.Close()
	return startKeeper(dir, vacant)
})

func flock(dir, name string, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// startKeeper hands the keeper its lock as standard input, and reads its one line: the URL or an error.
func startKeeper(dir string, held *os.File) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	keeper := exec.CommandContext(context.Background(), self)
	keeper.Env = append(os.Environ(), keeperVariable+"="+dir)
	keeper.Stdin = held
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := keeper.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := keeper.Start(); err != nil {
		return "", err
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	if !strings.HasPrefix(line, "postgres://") {
		return "", fmt.Errorf("start the test cluster: %s", line)
	}
	return strings.TrimSpace(line), nil
}

func keep(dir string) error {
	cluster := filepath.Join(dir, "postgres")
	if err := os.RemoveAll(cluster); err != nil {
		return err
	}
	server, err := localpg.Start(context.Background(), localpg.Config{Dir: cluster, Settings: []string{
		"fsync=off", "full_page_writes=off", "max_connections=600", "shared_buffers=256MB", "jit=off",
	}})
	if err != nil {
		return err
	}
	defer os.RemoveAll(cluster)
	defer server.Crash()
	if err := os.WriteFile(filepath.Join(dir, "url"), []byte(server.URL), 0o600); err != nil {
		return err
	}
	fmt.Println(server.URL)
	for idle := time.Duration(0); ; idle += time.Second {
		select {
		case <-server.Done():
			return nil
		case <-time.After(time.Second):
		}
		usersLock, err = flock(dir, "users", syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err != nil:
			idle = 0
		case idle >= linger:
			// A newcomer waits for the users' lock until this process has ended, and then finds no keeper.
			return os.Stdin.Close()
		default:
			_ = usersLock.Close()
		}
	}
}
