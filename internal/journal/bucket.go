package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frazildb/frazil/changelog"
	"github.com/frazildb/frazil/internal/broker"
	"github.com/frazildb/frazil/internal/fault"
)

// ErrFenced means that a bucket has a newer owner.
var ErrFenced = errors.New("another writer has taken over the bucket")

// attempts is how often a message is sent while its outcome stays unknown.
const attempts = 4

// A publisher is the one call of JetStream whose outcome can be unknown.
type publisher interface {
	PublishMsg(context.Context, *nats.Msg, ...jetstream.PublishOpt) (*jetstream.PubAck, error)
}

// A Bucket is one owner's hold on a bucket's subject. It has one append in flight at a time.
type Bucket struct {
	log            *Log
	publisher      publisher
	layout, bucket int
	epoch          uint64
	tail           uint64
}

// Claim fences a bucket's earlier owners by appending a control record. The lake holds the log up to offset.
func (l *Log) Claim(ctx context.Context, layout, bucket int, epoch, offset uint64) (*Bucket, error) {
	b := &Bucket{log: l, publisher: l.journal.js, layout: layout, bucket: bucket, epoch: epoch}
	for {
		switch last, err := l.Last(ctx, layout, bucket); {
		case errors.Is(err, io.EOF):
		case err != nil:
			return nil, classify(err)
		case last.Epoch >= epoch:
			return nil, fault.Damaged.New("%w: the log has epoch %d, and this one is %d",
				ErrFenced, last.Epoch, epoch)
		default:
			b.tail = last.Sequence
		}
		if b.tail < offset {
			return nil, lost("bucket %d ends at message %d, and the lake holds it up to %d", bucket, b.tail, offset)
		}
		// The old owner's last append can land between the look and the claim.
		if _, err := b.Append(ctx, nil, nil); !errors.Is(err, ErrFenced) {
			return b, err
		}
	}
}

func classify(err error) error {
	switch {
	case errors.Is(err, changelog.ErrGap):
		return lost("%w", err)
	case errors.Is(err, changelog.ErrFormat):
		return fault.Damaged.New("%w", err)
	}
	return err
}

// Replay visits the bucket's messages above a sequence, up to and with the owner's latest.
func (b *Bucket) Replay(ctx context.Context, after uint64, visit func(*changelog.Message, []Progress) error) error {
	reader := b.log.Read(b.layout, b.bucket, after)
	defer reader.Close()
	for at := after; at < b.tail; {
		m, err := reader.Next(ctx)
		switch {
		case errors.Is(err, io.EOF):
			return lost("bucket %d ends at message %d, before %d", b.bucket, at, b.tail)
		case err != nil:
			return classify(err)
		case m.Previous != at:
			return lost("message %d follows %d, not %d", m.Sequence, m.Previous, at)
		}
		progress, err := parseProgress(m.Header.Values(headerProgress))
		if err != nil {
			return lost("message %d: %w", m.Sequence, err)
		}
		if err := visit(m, progress); err != nil {
			return err
		}
		at = m.Sequence
	}
	return nil
}

// Append stores a message durably if no other owner has appended, and returns its sequence.
// After an error the message may or may not be stored, and the Bucket must not be used again.
func (b *Bucket) Append(ctx context.Context, body []byte, progress []Progress) (uint64, error) {
	previous := strconv.FormatUint(b.tail, 10)
	msg := &nats.Msg{
		Subject: fmt.Sprintf("%s%d.%d", subjectPrefix(b.log.table), b.layout, b.bucket),
		Data:    body,
		Header: nats.Header{
			changelog.HeaderFormat:              {strconv.Itoa(changelog.Format)},
			changelog.HeaderPrevious:            {previous},
			changelog.HeaderEpoch:               {strconv.FormatUint(b.epoch, 10)},
			jetstream.ExpectedLastSubjSeqHeader: {previous},
		},
	}
	for _, p := range progress {
		msg.Header.Add(headerProgress, p.String())
	}
	sequence, err := b.publish(ctx, msg)
	if err != nil {
		return 0, fmt.Errorf("append to the log: %w", err)
	}
	b.tail = sequence
	return sequence, nil
}

func (b *Bucket) publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ctx, done := broker.WhileWritable(ctx, b.log.journal.js.Conn())
	defer done()
	for attempt := 1; ; attempt++ {
		ack, err := b.publisher.PublishMsg(ctx, msg)
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil:
			return ack.Sequence, nil
		case ctx.Err() != nil:
			return 0, context.Cause(ctx)
		case refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
			return b.recognize(ctx)
		case refused, attempt == attempts:
			return 0, err
		}
		time.Sleep(time.Duration(attempt) * 20 * time.Millisecond)
	}
}

// recognize settles a refused append: it stands if the tail is an earlier attempt at this same message.
func (b *Bucket) recognize(ctx context.Context) (uint64, error) {
	last, err := b.log.Last(ctx, b.layout, b.bucket)
	switch {
	case errors.Is(err, io.EOF):
		return 0, lost("bucket %d is empty, after message %d", b.bucket, b.tail)
	case err != nil:
		return 0, err
	case last.Epoch != b.epoch || last.Previous != b.tail:
		return 0, ErrFenced
	}
	return last.Sequence, nil
}
