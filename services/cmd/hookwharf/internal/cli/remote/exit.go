package remote

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// The exit statuses of the client commands.
const (
	exitFailure     = 1
	exitInvalid     = 2 // the command line, or what it sent
	exitDenied      = 3
	exitNotFound    = 4
	exitConflict    = 5
	exitUnavailable = 6 // worth running again
)

// ExitCode returns the exit status for a command's error.
func ExitCode(err error) int {
	switch {
	case is[usageError](err), is[*event.FieldError](err), errors.Is(err, client.ErrInvalid):
		return exitInvalid
	case errors.Is(err, client.ErrUnauthenticated), errors.Is(err, client.ErrForbidden):
		return exitDenied
	case errors.Is(err, client.ErrNotFound):
		return exitNotFound
	case errors.Is(err, client.ErrConflict):
		return exitConflict
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrRateLimited):
		return exitUnavailable
	default:
		return exitFailure
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// usageError is a fault in the command line.
type usageError struct{ error }

// Usage marks an error as a fault in the command line.
func Usage(err error) error { return usageError{err} }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func checked(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if err := check(command, args); err != nil {
			return misused(command, err)
		}
		return nil
	}
}

func misused(command *cobra.Command, err error) error {
	return usagef("%v; see %s --help", err, command.CommandPath())
}

// shownError is an error whose text is safe for a terminal.
type shownError struct{ cause error }

func (e shownError) Error() string { return harmless(e.cause.Error()) }
func (e shownError) Unwrap() error { return e.cause }

// shown prepares a command's error for the user.
func shown(err error) error {
	if err == nil {
		return nil
	}
	// The service's refusals come as *client.Error, so this one is restjson's, about the command's own input.
	if is[*apierror.Error](err) {
		err = usageError{err}
	}
	return shownError{err}
}
