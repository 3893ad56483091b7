package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frazildb/frazil/changelog"
	"github.com/frazildb/frazil/internal/broker"
	"github.com/frazildb/frazil/internal/fault"
)

// A Side is a subject of a stream beside the logs, for state that is not rows and must outlive them.
type Side struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
}

// A Place is how far a Side has been read. Created tells one stream from another that was made in its place, whose
// sequences start again.
type Place struct {
	Created  int64
	Sequence uint64
}

// Keep stores a message durably.
func (s Side) Keep(ctx context.Context, body []byte) (Place, error) {
	ctx, done := broker.WhileWritable(ctx, s.js.Conn())
	defer done()
	ack, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: s.subject, Data: body, Header: nats.Header{changelog.HeaderFormat: {strconv.Itoa(changelog.Format)}}})
	if err != nil {
		return Place{}, fmt.Errorf("append to %s: %w", s.name(), cmp.Or(context.Cause(ctx), err))
	}
	return s.at(ack.Sequence), nil
}

func (s Side) name() string { return s.stream.CachedInfo().Config.Name }
func (s Side) at(sequence uint64) Place {
	return Place{s.stream.CachedInfo().Created.UnixNano(), sequence}
}

// Read visits the messages after a place, or all of them if that is of another stream.
func (s Side) Read(ctx context.Context, after Place, visit func(at Place, body []byte) error) error {
	if after != s.at(after.Sequence) {
		after = s.at(0)
	}
	for {
		msg, err := s.stream.GetMsg(ctx, after.Sequence+1, jetstream.WithGetMsgSubject(s.subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read %s: %w", s.name(), err)
		}
		if format := msg.Header.Get(changelog.HeaderFormat); format != strconv.Itoa(changelog.Format) {
			return fault.Damaged.New("the stream %s has format %q, which needs a newer release", s.name(), format)
		}
		after.Sequence = msg.Sequence
		if err := visit(after, msg.Data); err != nil {
			return err
		}
	}
}
