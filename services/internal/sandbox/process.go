package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	// responseTimeout is wall-clock time. The limits count CPU time, so a child that reaches this one is stopped or
	// starved, which is a local fault.
	responseTimeout = 10 * time.Second * raceSlowdown
	maxStderrBytes  = 1024
)

// memoryFailureMessages are how the Go runtime reports that memory was refused. It has no exit code for that.
// The last is a nil dereference in the runtime itself, as a handler's would be a panic: the garbage collector does not
// check the allocation of its span queue.
var memoryFailureMessages = []string{"out of memory", "cannot allocate memory", "stack exceeds", "sigcode=1 addr=0x0\n"}

// process is the parent's handle of one child. It is not safe for concurrent use.
type process struct {
	command       *exec.Cmd
	stdin, stdout *os.File
	stderr        prefixBuffer
	encoder       *gob.Encoder
	decoder       *gob.Decoder
	// exited is closed when command.ProcessState and stderr are final.
	exited chan struct{}
	// cpuTime is the child's total at its last response, or at its exit. startupCPUTime is the total at its first.
	cpuTime, startupCPUTime time.Duration
}

// startProcess starts a child for programName and waits until it is ready.
func startProcess(programName string) (*process, error) {
	executable, err := findExecutable()
	if err != nil {
		return nil, err
	}
	childStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, childStdin.Close(), stdin.Close())
	}
	p := &process{stdin: stdin, stdout: stdout, encoder: gob.NewEncoder(stdin), decoder: gob.NewDecoder(stdout), exited: make(chan struct{})}
	p.command = &exec.Cmd{
		Path: executable, Args: []string{childArgv0, programName}, Dir: "/",
		Env:   []string{"GOMAXPROCS=1"}, // read by the runtime at start-up, and then cleared by the child
		Stdin: childStdin, Stdout: childStdout, Stderr: &p.stderr,
		// Its own process group, so that Ctrl-C does not end it before the parent has drained.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	err = p.command.Start()
	_, _ = childStdin.Close(), childStdout.Close()
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		_ = p.command.Wait() // the status is read from ProcessState
		close(p.exited)
	}()
	if _, err := p.readResponse(); err != nil {
		p.stop()
		return nil, p.describeFailure(err)
	}
	p.startupCPUTime = p.cpuTime
	return p, nil
}

// findExecutable returns a path to the running binary. On Linux it stays valid after an upgrade has replaced the file.
func findExecutable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

func (p *process) writeRequest(message request) error {
	if err := p.stdin.SetWriteDeadline(time.Now().Add(responseTimeout)); err != nil {
		return err
	}
	return p.encoder.Encode(message)
}

func (p *process) readResponse() (message response, err error) {
	if err := p.stdout.SetReadDeadline(time.Now().Add(responseTimeout)); err != nil {
		return message, err
	}
	if err = p.decoder.Decode(&message); err == nil {
		p.cpuTime = message.CPUTime
	}
	return message, err
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop kills the child and waits for it. A child that is already exiting keeps its own exit status.
func (p *process) stop() {
	_ = p.command.Process.Kill() // fails if the child has exited
	<-p.exited
	_, _ = p.stdin.Close(), p.stdout.Close()
	if state := p.command.ProcessState; state != nil {
		p.cpuTime = max(p.cpuTime, state.UserTime()+state.SystemTime())
	}
}

// findExceededLimit returns the limit that ended a stopped child, or "" if it ended for another reason.
func (p *process) findExceededLimit() Limit {
	state := p.command.ProcessState
	if state == nil {
		return ""
	}
	// Memory is tested first: the CPU timer can expire while the runtime prints its report.
	for _, message := range memoryFailureMessages {
		if bytes.Contains(p.stderr, []byte(message)) {
			return MemoryLimit
		}
	}
	status, _ := state.Sys().(syscall.WaitStatus)
	switch {
	case state.ExitCode() == exitCodeMemoryLimit:
		return MemoryLimit
	case state.ExitCode() == exitCodeCPUTimeLimit, status.Signaled() && status.Signal() == syscall.SIGPROF:
		return CPUTimeLimit
	}
	return ""
}

// describeFailure adds a stopped child's exit status and the first line of its standard error to cause.
func (p *process) describeFailure(cause error) error {
	firstLine, _, _ := bytes.Cut(p.stderr, []byte("\n"))
	return fmt.Errorf("child process %d ended (%v, stderr=%.200q): %w", p.command.Process.Pid, p.command.ProcessState, firstLine, cause)
}

// prefixBuffer keeps the first maxStderrBytes that are written to it.
type prefixBuffer []byte

func (b *prefixBuffer) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), maxStderrBytes-len(*b))]...)
	return len(data), nil
}
