package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/jsonlines"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// batchBytes bounds a batch of several lines. The keys that the SDK adds still fit the service's limit.
const batchBytes = event.MaxBatchBytes / 2

// restBatchBytes replaces batchBytes for REST. It keeps a batch under 1 MiB, the default body limit of common proxies,
// with room for each event's team and key.
const restBatchBytes = 512 << 10

type eventFile struct {
	path string
	from int
}

// line is an event and where it was read.
type line struct {
	number, size int
	event        *hookwharfv1.EmitRequest
}

// emitFile sends batches one at a time, which keeps the file's order, while the next is being read.
func (s *session) emitFile(ctx context.Context, file eventFile) error {
	input, err := open(file.path, s.in)
	if err != nil {
		return err
	}
	defer input.Close()
	total, err := s.checkFile(ctx, input, file.from)
	if err != nil {
		return fmt.Errorf("%w; nothing was sent", err)
	}
	sender := batchSender{session: s, progress: s.progressBar(total), resumeAt: file.from}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	lines := make(chan line, event.MaxBatchEvents)
	var reader errgroup.Group
	reader.Go(func() error {
		defer close(lines)
		return s.readLines(ctx, input, file.from, func(l line) {
			select {
			case lines <- l:
			case <-ctx.Done():
			}
		})
	})
	// After a failure the reader is not waited for: it may be blocked on a pipe, and the process is about to end.
	if err = sender.sendAll(ctx, lines); err == nil {
		err = reader.Wait()
	}
	_ = sender.progress.Clear()
	if err != nil {
		return fmt.Errorf("%w; %s committed: go on with --from-line %d", err, events(sender.sent), sender.resumeAt)
	}
	if !s.json {
		_, err = fmt.Fprintf(s.out, "Emitted %s; %d already known by idempotency key.\n", events(sender.sent), sender.duplicates)
	}
	return err
}

// checkFile reads a regular file through, and counts its events. Other input can be read only once, and counts as -1.
func (s *session) checkFile(ctx context.Context, input io.Reader, from int) (count int, err error) {
	file, ok := input.(*os.File)
	if !ok {
		return -1, nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return -1, err
	}
	if err = s.readLines(ctx, file, from, func(line) { count++ }); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	return count, err
}

func (s *session) readLines(ctx context.Context, input io.Reader, from int, take func(line)) error {
	scanner := jsonlines.NewScanner(input, maxLine)
	number := 1
	for ; scanner.Scan() && ctx.Err() == nil; number++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte(byteOrderMark)))
		if len(text) == 0 || number < from {
			continue
		}
		l := line{number, len(text), &hookwharfv1.EmitRequest{}}
		err := restjson.UnmarshalFileLine(bytes.Clone(text), l.event)
		if err == nil {
			err = s.complete(l.event)
		}
		if bad, ok := errors.AsType[*apierror.Error](err); ok && bad.Reason == restjson.ReasonMalformed {
			err = fmt.Errorf("%w (JSON Lines has one event on each line; jq -c '.[]' converts an array)", err)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		take(l)
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return usagef("line %d is longer than %d bytes", number, maxLine)
	}
	return errors.Join(scanner.Err(), ctx.Err())
}

func (s *session) progressBar(total int) *progressbar.ProgressBar {
	terminal, ok := s.messages.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) || total == 0 { //nolint:gosec // a descriptor fits
		return progressbar.NewOptions(-1, progressbar.OptionSetVisibility(false))
	}
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(terminal), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("events"))
}

type batchSender struct {
	*session

	progress         *progressbar.ProgressBar
	sent, duplicates int
	// resumeAt is the first line that is not known to be committed.
	resumeAt int
}

// sendAll takes for each batch whatever was read while the last was on its way, so a slow pipe's events do not wait.
func (b *batchSender) sendAll(ctx context.Context, lines <-chan line) error {
	maxBytes := batchBytes
	if b.config.Transport != nil {
		maxBytes = restBatchBytes
	}
	var batch []line
	size := 0
	flush := func() error {
		err := b.send(ctx, batch)
		batch, size = nil, 0
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next, ok := <-lines:
			if !ok {
				return nil // the last line found the channel empty, and flushed
			}
			if len(batch) > 0 && size+next.size > maxBytes {
				if err := flush(); err != nil {
					return err
				}
			}
			if batch, size = append(batch, next), size+next.size; len(lines) == 0 || len(batch) == event.MaxBatchEvents {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
}

func (b *batchSender) send(ctx context.Context, batch []line) error {
	request := &hookwharfv1.EmitBatchRequest{Events: make([]*hookwharfv1.EmitRequest, len(batch))}
	for i, l := range batch {
		request.Events[i] = l.event
	}
	response, err := b.client.EmitBatch(ctx, request)
	if err != nil {
		return blame(batch, err)
	}
	b.sent, b.resumeAt = b.sent+len(batch), batch[len(batch)-1].number+1
	var report []byte
	for i, accepted := range response.GetEvents() {
		if accepted.GetDuplicate() {
			b.duplicates++
		}
		if b.json {
			report = fmt.Appendf(report, `{"line":%d,"id":%s,"duplicate":%t}`+"\n", batch[i].number, quote(accepted.GetId()), accepted.GetDuplicate())
		}
	}
	_ = b.progress.Add(len(batch))
	_, err = b.out.Write(report)
	return err
}

// blame names the line of the event that a refusal names by its index, or else the batch's lines.
func blame(batch []line, err error) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		var index int
		if _, scanErr := fmt.Sscanf(refusal.Message, "events[%d]", &index); scanErr == nil && index >= 0 && index < len(batch) {
			_, rest, _ := strings.Cut(refusal.Message, "]")
			refusal.Message = strings.TrimLeft(rest, ".: ")
			return fmt.Errorf("line %d: %w", batch[index].number, refusal)
		}
	}
	return fmt.Errorf("lines %d to %d: %w", batch[0].number, batch[len(batch)-1].number, err)
}
