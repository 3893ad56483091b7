package changelog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// All stands for every bucket, where a method takes one.
const All = -1

// A Log is one table's stream. It keeps no consumer on the server, and is safe for concurrent use.
type Log struct {
	js          jetstream.JetStream
	stream      jetstream.Stream
	name        string
	prefix      string // of the subjects, up to the layout
	notices     string // the subject on which appends are announced
	incarnation string
}

// Open finds the stream that a table's description names.
func Open(ctx context.Context, conn *nats.Conn, stream string) (*Log, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	s, err := js.Stream(ctx, stream)
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", stream, err)
	}
	config := s.CachedInfo().Config
	if config.Metadata[MetadataIncarnation] == "" || len(config.Subjects) != 1 || config.RePublish == nil {
		return nil, fmt.Errorf("the stream %s is not a Frazil changelog", stream)
	}
	return &Log{
		js:          js,
		stream:      s,
		name:        stream,
		prefix:      strings.TrimSuffix(config.Subjects[0], ">"),
		notices:     config.RePublish.Destination,
		incarnation: config.Metadata[MetadataIncarnation],
	}, nil
}

// Incarnation is the stream's identity. Keep it with a sequence number, which means nothing in another incarnation.
func (l *Log) Incarnation() string { return l.incarnation }

// State tells the stream's first and last sequence, their times, and its size.
func (l *Log) State(ctx context.Context) (jetstream.StreamState, error) {
	// A handle of its own, since Info writes to the handle.
	s, err := ask(ctx, l.js.Conn(), func() (jetstream.Stream, error) { return l.js.Stream(ctx, l.name) })
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return jetstream.StreamState{}, fmt.Errorf("%w: the stream %s is gone", ErrGap, l.name)
	case err != nil:
		return jetstream.StreamState{}, err
	case s.CachedInfo().Config.Metadata[MetadataIncarnation] != l.incarnation:
		return jetstream.StreamState{}, fmt.Errorf("%w: the stream %s was made again", ErrGap, l.name)
	}
	return s.CachedInfo().State, nil
}

// subject names one bucket of a layout, or with All, every bucket of every layout.
func (l *Log) subject(layout, bucket int) string {
	if bucket == All {
		return l.prefix + ">"
	}
	return fmt.Sprintf("%s%d.%d", l.prefix, layout, bucket)
}

// After gives a bucket's first message above a sequence, or io.EOF. Unlike a Reader, it does not notice a gap.
func (l *Log) After(ctx context.Context, layout, bucket int, sequence uint64) (*Message, error) {
	return found(ask(ctx, l.js.Conn(), func() (*jetstream.RawStreamMsg, error) {
		return l.stream.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(l.subject(layout, bucket)))
	}))
}

// Last gives a bucket's newest message, or io.EOF.
func (l *Log) Last(ctx context.Context, layout, bucket int) (*Message, error) {
	return found(ask(ctx, l.js.Conn(), func() (*jetstream.RawStreamMsg, error) {
		return l.stream.GetLastMsgForSubject(ctx, l.subject(layout, bucket))
	}))
}

func found(raw *jetstream.RawStreamMsg, err error) (*Message, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, io.EOF
	} else if err != nil {
		return nil, fmt.Errorf("read the changelog: %w", err)
	}
	return parse(raw)
}

// Before gives the sequence after which the messages of a time and later follow.
func (l *Log) Before(ctx context.Context, t time.Time) (uint64, error) {
	state, err := l.State(ctx)
	if err != nil {
		return 0, err
	}
	low, high := max(state.FirstSeq, 1)-1, state.LastSeq
	for low < high {
		middle := low + (high-low)/2
		m, err := l.After(ctx, 0, All, middle)
		if err != nil {
			return 0, err
		}
		if m.Time.Before(t) {
			low = m.Sequence
		} else {
			high = middle
		}
	}
	return low, nil
}
