package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frazildb/frazil/changelog"
	"github.com/frazildb/frazil/internal/broker"
	"github.com/frazildb/frazil/internal/fault"
)

// KeepProgress is the least time for which a request's progress is known.
const KeepProgress = time.Hour

// MaxProgress is how many requests' progress fits among one message's headers.
const MaxProgress = 256

const (
	headerProgress = "Frazil-Progress"
	sideStream     = "FRAZIL_PROGRESS"
	sidePrefix     = "frazil-progress."
)

// A Request identifies a write that may be sent again.
type Request struct {
	Key  [16]byte // a digest of its idempotency key
	Body [16]byte // a digest of its content
}

// Progress says that a bucket has applied all of its rows among a request's first Rows. With the subject's layout and
// bucket, that names the same set of rows under any later layout.
type Progress struct {
	Request
	Rows uint32
	Time int64 // in Unix seconds
}

func (p Progress) String() string { return fmt.Sprintf("%x %x %d %d", p.Key, p.Body, p.Rows, p.Time) }

func parseProgress(lines []string) ([]Progress, error) {
	all := make([]Progress, len(lines))
	for i, line := range lines {
		p := &all[i]
		var key, body []byte
		if _, err := fmt.Sscanf(line, "%x %x %d %d", &key, &body, &p.Rows, &p.Time); err != nil || len(key) != 16 || len(body) != 16 {
			return nil, fmt.Errorf("unreadable progress %q", line)
		}
		p.Key, p.Body = [16]byte(key), [16]byte(body)
	}
	return all, nil
}

func (b *Bucket) sideSubject() string {
	return fmt.Sprintf("%s%s.%d.%d", sidePrefix, b.log.Incarnation(), b.layout, b.bucket)
}

// KeepProgress copies progress to the side stream, where it outlives the log, and returns its sequence there.
func (b *Bucket) KeepProgress(ctx context.Context, progress []Progress) (sequence uint64, _ error) {
	ctx, done := broker.WhileWritable(ctx, b.log.journal.js.Conn())
	defer done()
	for chunk := range slices.Chunk(progress, 4096) {
		msg := nats.NewMsg(b.sideSubject())
		msg.Header.Set(changelog.HeaderFormat, strconv.Itoa(changelog.Format))
		for _, p := range chunk {
			msg.Data = append(append(msg.Data, p.String()...), '\n')
		}
		ack, err := b.publisher.PublishMsg(ctx, msg)
		if err != nil {
			return 0, fmt.Errorf("keep the progress of requests: %w", cmp.Or(context.Cause(ctx), err))
		}
		sequence = ack.Sequence
	}
	return sequence, nil
}

// SideCreated tells one side stream from another that was made in its place, whose sequences start again.
func (b *Bucket) SideCreated() int64 { return b.log.journal.side.CachedInfo().Created.UnixNano() }

// KeptProgress visits what the side stream holds for the bucket above a sequence there.
func (b *Bucket) KeptProgress(ctx context.Context, after uint64, visit func(sequence uint64, progress []Progress) error) error {
	for {
		msg, err := b.log.journal.side.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(b.sideSubject()))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the progress of requests: %w", err)
		}
		if format := msg.Header.Get(changelog.HeaderFormat); format != strconv.Itoa(changelog.Format) {
			return fault.Damaged.New("the stream %s has format %q, which needs a newer release", sideStream, format)
		}
		progress, err := parseProgress(strings.Split(strings.TrimSuffix(string(msg.Data), "\n"), "\n"))
		if err != nil {
			return lost("%s: %w", sideStream, err)
		}
		if err := visit(msg.Sequence, progress); err != nil {
			return err
		}
		after = msg.Sequence
	}
}
