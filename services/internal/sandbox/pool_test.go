package sandbox

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testProgram = Program{
	Name: "test", CPUTimeLimit: 200 * time.Millisecond, MemoryLimitBytes: 16 << 20,
	NewHandler: func() Handler {
		return func(input []byte) func([]byte) []byte {
			return func(task []byte) []byte { return []byte(testTasks[string(task)](input)) }
		}
	},
}

func init() { testProgram.ServeIfChild() }

var (
	retained   [][]byte
	nilPointer *string
)

var testTasks = map[string]func(input []byte) string{
	"echo":        func(input []byte) string { return string(input) },
	"pid":         func([]byte) string { return strconv.Itoa(os.Getpid()) },
	"environment": func([]byte) string { return strings.Join(os.Environ(), ",") },
	"loop": func([]byte) string {
		for { //nolint:staticcheck // the CPU time limit ends it
		}
	},
	"sleep": func([]byte) string {
		time.Sleep(300 * time.Millisecond)
		return "slept"
	},
	"use quantum": func([]byte) string {
		for end := readCPUTime() + Quantum; readCPUTime() < end; {
			runtime.Gosched()
		}
		return "done"
	},
	"allocate gradually": func([]byte) string {
		for range 512 {
			retained = append(retained, make([]byte, 256<<10))
		}
		return "allocated"
	},
	"allocate 40 MiB":  func([]byte) string { retained = append(retained, make([]byte, 40<<20)); return "allocated" },
	"allocate 256 MiB": func([]byte) string { retained = append(retained, make([]byte, 256<<20)); return "allocated" },
	"allocate garbage": func([]byte) string {
		for range 256 {
			retained = [][]byte{make([]byte, 256<<10)}
			runtime.Gosched()
		}
		return "allocated"
	},
	"recurse": func([]byte) string { return strconv.Itoa(recurse(1 << 20)) },
	"open file": func([]byte) string {
		if _, err := os.Open(os.DevNull); err != nil {
			return err.Error()
		}
		return "opened"
	},
	"kill self": func([]byte) string {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		time.Sleep(time.Minute)
		return ""
	},
	"dereference nil": func([]byte) string { return *nilPointer },
	"panic":           func([]byte) string { panic("defect in the handler") },
}

func recurse(depth int) int {
	var frame [128]byte
	if depth == 0 {
		return 0
	}
	frame[depth%len(frame)] = 1
	return recurse(depth-1) + int(frame[0])
}

// startPool runs a Pool until the test ends or stop is called.
func startPool(t *testing.T) (pool *Pool, stop func()) {
	pool = NewPool(testProgram, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = pool.Run(ctx)
	}()
	stop = func() { cancel(); <-stopped }
	t.Cleanup(stop)
	return pool, stop
}

func executeTasks(t *testing.T, pool *Pool, input string, names ...string) ([]Result, error) {
	return pool.Execute(t.Context(), 1, []byte(input), bytes.Split([]byte(strings.Join(names, ",")), []byte(",")))
}

func requireOutput(t *testing.T, pool *Pool, name string) string {
	t.Helper()
	results, err := executeTasks(t, pool, "", name)
	require.NoError(t, err)
	require.Empty(t, results[0].ExceededLimit)
	return string(results[0].Output)
}

func getChildPID(t *testing.T, pool *Pool) int {
	pid, err := strconv.Atoi(requireOutput(t, pool, "pid"))
	require.NoError(t, err)
	return pid
}

func TestPool_ExceededLimitAffectsOnlyItsTask(t *testing.T) {
	for name, expected := range map[string]Limit{
		"loop": CPUTimeLimit, "allocate gradually": MemoryLimit, "allocate 40 MiB": MemoryLimit, "allocate 256 MiB": MemoryLimit,
		"recurse": MemoryLimit,
	} {
		t.Run(name, func(t *testing.T) {
			pool, _ := startPool(t)
			results, err := executeTasks(t, pool, "input", "echo", name, "echo")
			require.NoError(t, err)
			require.Equal(t, []Result{{Output: []byte("input")}, {ExceededLimit: expected}, {Output: []byte("input")}}, results)
		})
	}
}

func TestPool_LimitsIgnoreWallClockTimeAndGarbage(t *testing.T) {
	pool, _ := startPool(t)
	require.Equal(t, "slept", requireOutput(t, pool, "sleep"))
	require.Equal(t, "allocated", requireOutput(t, pool, "allocate garbage"))
}

func TestPool_ContinuesRequestInLaterTurns(t *testing.T) {
	pool, _ := startPool(t)
	input := strings.Repeat("x", 1<<20)
	results, err := executeTasks(t, pool, input, "use quantum", "use quantum", "echo")
	require.NoError(t, err)
	require.Equal(t, []Result{{Output: []byte("done")}, {Output: []byte("done")}, {Output: []byte(input)}}, results)
}

func TestPool_ChildHasNoEnvironmentOrFiles(t *testing.T) {
	t.Setenv("HOOKWHARF_ENCRYPTION_KEYS", "secret")
	pool, _ := startPool(t)
	require.Empty(t, requireOutput(t, pool, "environment"))
	if runtime.GOOS == "linux" && raceSlowdown == 1 {
		initialEnvironment, err := os.ReadFile("/proc/" + strconv.Itoa(getChildPID(t, pool)) + "/environ")
		require.NoError(t, err)
		require.Equal(t, "GOMAXPROCS=1\x00", string(initialEnvironment))
		require.Contains(t, requireOutput(t, pool, "open file"), "too many open files")
	}
}

func TestPool_LostChildIsAnError(t *testing.T) {
	pool, _ := startPool(t)
	for name, expected := range map[string]string{"kill self": "signal: killed", "panic": "defect in the handler", "dereference nil": "nil pointer"} {
		results, err := executeTasks(t, pool, "input", "echo", name)
		require.ErrorContains(t, err, expected)
		require.Equal(t, []Result{{Output: []byte("input")}}, results)
	}
}

func TestPool_ReplacesChildLostWhileIdle(t *testing.T) {
	pool, _ := startPool(t)
	pid := getChildPID(t, pool)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	<-pool.workers[0].process.exited
	require.NotEqual(t, pid, getChildPID(t, pool))
}

func TestPool_StartsChildOnDemandAndStopsItWhenIdle(t *testing.T) {
	pool, stop := startPool(t)
	require.NoError(t, pool.RunInProcess(t.Context(), 1, func() {}))
	require.Nil(t, pool.workers[0].process)

	pid := getChildPID(t, pool)
	pool.stopIdleProcesses(pool.workers[0].lastUsedAt.Add(idleTimeout - time.Second))
	require.NoError(t, syscall.Kill(pid, 0))
	pool.stopIdleProcesses(time.Now().Add(idleTimeout))
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)

	pid = getChildPID(t, pool)
	stop()
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	_, err := executeTasks(t, pool, "", "echo")
	require.ErrorIs(t, err, ErrStopped)
}
