package fileload

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/client"
	"tidemark/internal/display"
)

const (
	// A file of up to smallBytes is surveyed before it is sent, which spares the server a load that may be abandoned.
	smallBytes = 1 << 20
	// shownRejections is how many of a file's rejected rows are shown.
	shownRejections = 20
)

// ErrUnderWay is the error for a file that another run is loading.
var ErrUnderWay = errors.New("another load of the same content is under way; try again once it has ended")

var errUntidy = errors.New("the file cannot be sent as it is")

// label is a digest of what a load would do: its table, the bytes that it sends, and how they are read. So a flag
// that changes nothing in a file does not make it load again, and nor does a limit.
func (l *loader) label(ctx context.Context, s *source, headers map[string]string) (string, error) {
	if l.options.Again {
		return "load-again-" + rand.Text(), nil
	}
	digest := xxh3.New()
	fmt.Fprintf(digest, "%q", l.generation)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if name != "max_filter_ratio" && name != "timeout" && headers[name] != "" {
			fmt.Fprintf(digest, "%q%q", name, headers[name])
		}
	}
	raw, buffer := s.raw(), make([]byte, headBytes)
	for ctx.Err() == nil {
		if n, err := io.CopyBuffer(digest, io.LimitReader(raw, 64<<20), buffer); n == 0 || err != nil {
			return fmt.Sprintf("load-%x", digest.Sum128().Bytes()), err
		}
	}
	return "", ctx.Err()
}

// verdict is the outcome of a survey that runs beside an upload.
type verdict struct {
	done chan struct{}
	err  error
}

func (v *verdict) wait() error {
	<-v.done
	return v.err
}

// judge surveys a sheet, and calls stop as soon as it is known that it cannot be sent as it is.
func judge(ctx context.Context, v *survey, stop func()) *verdict {
	result := &verdict{done: make(chan struct{})}
	if v == nil {
		close(result.done)
		return result
	}
	v.onUntidy = stop
	outcome := start(func() error { return v.run(ctx, v.raw()) })
	go func() {
		defer close(result.done)
		if result.err = <-outcome; result.err == nil && v.untidy {
			result.err = errUntidy
		}
		if result.err != nil {
			stop()
		}
	}()
	return result
}

// heldBack gives the end of a body only after a good verdict. Without that end, the server loads nothing.
type heldBack struct {
	io.Reader
	left    int64
	verdict *verdict
}

func (h *heldBack) Read(buffer []byte) (int, error) {
	if h.left <= int64(len(buffer)) {
		if err := h.verdict.wait(); err != nil {
			return 0, err
		}
	}
	n, err := h.Reader.Read(buffer)
	h.left -= int64(n)
	return n, err
}

// send loads a source as it is, unless a survey of it gives an error or errUntidy.
func (l *loader) send(ctx context.Context, s *source, headers map[string]string, v *survey) error {
	uploading, stop := context.WithCancel(ctx)
	defer stop()
	verdict := judge(ctx, v, stop)
	if s.bytes.Size() <= smallBytes && verdict.wait() != nil {
		return verdict.err
	}
	reply, err := l.upload(uploading, s, headers, verdict)
	if err := cmp.Or(verdict.wait(), ctx.Err(), err); err != nil {
		return err
	}
	return l.report(ctx, s, reply)
}

func (l *loader) upload(ctx context.Context, s *source, headers map[string]string, v *verdict) (*client.Reply, error) {
	label, err := l.label(ctx, s, headers)
	if err != nil {
		return nil, err
	}
	headers = maps.Clone(headers)
	headers["label"] = label
	raw, size := l.terminal.track("loading", s), s.bytes.Size()
	defer raw.finish()
	return l.client.Load(ctx, l.options.Table, headers, &heldBack{Reader: raw, left: size, verdict: v}, size)
}

func (l *loader) report(ctx context.Context, s *source, reply *client.Reply) error {
	if reply.Rejected > 0 {
		l.showRejections(ctx, s, reply)
	}
	switch {
	case reply.Status == "Success":
		outcome := []string{fmt.Sprintf("loaded %s into %s", display.Count(reply.Loaded, "row"), l.options.Table)}
		if reply.Rejected > 0 {
			outcome = append(outcome, "rejected "+display.Count(reply.Rejected, "row"))
		}
		if reply.Unselected > 0 {
			outcome = append(outcome, "left out "+display.Count(reply.Unselected, "row"))
		}
		l.print("%s: %s", s.name, strings.Join(outcome, ", "))
		return nil
	case reply.ExistingJobStatus == "FINISHED":
		l.print("%s: already loaded into %s, so nothing was done; --again loads it once more", s.name, l.options.Table)
		return nil
	case reply.ExistingJobStatus != "":
		return ErrUnderWay
	case strings.Contains(reply.Message, "too many filtered rows"):
		return errors.New("nothing was loaded, because of bad rows; correct them, or allow a share of them with --max-filter-ratio")
	}
	return errors.New(inOwnWords(reply.Message))
}

func (l *loader) showRejections(ctx context.Context, s *source, reply *client.Reply) {
	rejections, err := l.client.Rejections(ctx, reply)
	if err != nil {
		l.note("%s: cannot list the rejected rows: %v", s.name, err)
		l.note("%s: %s", s.name, inOwnWords(reply.Message))
		return
	}
	shown := rejections[:min(len(rejections), shownRejections)]
	for _, rejection := range shown {
		l.note("%s: %s", s.name, inOwnWords(rejection.Reason))
	}
	if more := reply.Rejected - int64(len(shown)); more > 0 {
		l.note("%s: and %s, listed at %s", s.name, display.Count(more, "more bad row"), reply.ErrorURL)
	}
}
