// Package feed publishes a table's changes on NATS as one JSON event each.
//
// The feed derives from the log, so its stream is not synced. Its last message carries a cursor, from which
// publishing resumes: what a crash took from the stream's tail is published again.
package feed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/frazildb/frazil/internal/broker"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/events"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/journal"
)

// Retention is how long a feed keeps an event.
const Retention = 24 * time.Hour

const (
	headerCursor = "Frazil-Cursor"
	// At most this many events, or bytes of them, wait for JetStream's answer.
	windowEvents, windowBytes = 1024, 4 << 20
	// rowBits is the part of an event's id that counts rows. A message of about 1 MiB has far fewer.
	rowBits = 20
)

// Stream names the stream of a table's feed.
func Stream(table uuid.UUID) string { return "FRAZIL_JSON_" + journal.Token(table) }

// Subject names the subject of a table's feed.
func Subject(table ident.Name) string { return broker.FeedPrefix + tokens(table) }

func tokens(table ident.Name) string {
	var text strings.Builder
	for i, level := range table {
		if i > 0 {
			text.WriteByte('.')
		}
		for _, c := range []byte(level) {
			if c == '_' || c == '-' || (c >= '0' && c <= '9') || (c|0x20 >= 'a' && c|0x20 <= 'z') {
				text.WriteByte(c)
			} else {
				fmt.Fprintf(&text, "%%%02X", c)
			}
		}
	}
	return text.String()
}

// Delete removes a table's feed, if it has one.
func Delete(ctx context.Context, js jetstream.JetStream, table uuid.UUID) error {
	if err := js.DeleteStream(ctx, Stream(table)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

// Move gives a table's feed, if it has one, the subject of a new name, and so frees that of the old.
func Move(ctx context.Context, js jetstream.JetStream, name ident.Name, table uuid.UUID) error {
	if _, err := js.UpdateStream(ctx, configure(name, table)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

func configure(name ident.Name, table uuid.UUID) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: Stream(table),
		// Every stream listens by wildcard. A push consumer, which any client may create, delivers only where something
		// listens to its very subject, and so can never deliver into one.
		Subjects:    []string{"frazil.*." + tokens(name)},
		MaxAge:      Retention,
		PersistMode: jetstream.AsyncPersistMode,
		RePublish:   &jetstream.RePublish{Source: Subject(name), Destination: broker.LivePrefix + tokens(name)},
	}
}

// Run publishes until ctx ends or something fails. It moves hold on as events are stored.
func Run(ctx context.Context, conn *nats.Conn, name ident.Name, table uuid.UUID, source *events.Source, hold *events.Hold) error {
	// A full disk may take events that JetStream has acknowledged, so even an idle feed must find its place again.
	ctx, done := broker.WhileWritable(ctx, conn)
	defer done()
	err := publish(ctx, conn, name, table, source, hold)
	return cmp.Or(context.Cause(ctx), err)
}

func publish(ctx context.Context, conn *nats.Conn, name ident.Name, table uuid.UUID, source *events.Source, hold *events.Hold) error {
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(time.Minute))
	if err != nil {
		return err
	}
	defer js.CleanupPublisher()
	stream, err := js.CreateOrUpdateStream(ctx, configure(name, table))
	if err != nil {
		return err
	}
	from, gap, err := resume(ctx, stream, source)
	if err != nil {
		return err
	}
	quotedName, err := json.Marshal(name.String())
	if err != nil {
		return err
	}
	p := &publisher{
		ctx: ctx, js: js, subject: Subject(name), table: quotedName, rows: codec.NewEncoder(source.Schema.Type),
		last: stream.CachedInfo().State.LastSeq,
	}
	p.hold, p.at = hold, from.Sequence
	if gap {
		body := fmt.Appendf(nil, `{"op":"gap","ts_ms":%d,"source":{"table":%s,"incarnation":%q}}`, time.Now().UnixMilli(), p.table, from.Incarnation)
		if err := p.send(body, from); err != nil {
			return err
		}
	}
	return source.Read(ctx, from, events.Options{Follow: true}, p)
}

// resume finds the place after the feed's last event, or failing that, the oldest event that the feed would keep.
// gap reports that the log no longer has the events that followed the feed's last.
func resume(ctx context.Context, stream jetstream.Stream, source *events.Source) (from events.Cursor, gap bool, _ error) {
	last, err := stream.GetLastMsgForSubject(ctx, broker.FeedPrefix+">") // the table may have had another name
	if err == nil {
		from, err = source.Start(ctx, last.Header.Get(headerCursor))
	}
	if gap = errors.Is(err, fault.Gone); gap || errors.Is(err, jetstream.ErrMsgNotFound) {
		from, err = source.StartAt(ctx, time.Now().Add(-Retention))
	}
	return from, gap, err
}

type publisher struct {
	ctx     context.Context
	js      jetstream.JetStream
	subject string
	table   []byte // as a JSON string
	rows    *codec.Encoder

	last    uint64 // the stream sequence of the latest event sent
	unacked []jetstream.PubAckFuture
	bytes   int

	// The log is kept from the message of the latest event that is known to be stored.
	hold *events.Hold
	at   uint64
}

func (p *publisher) Event(e *events.Event) error {
	body := p.encode(e, e.Before, e.After, "")
	if int64(len(body)) > p.js.Conn().MaxPayload()-1024 {
		body = p.encode(e, nil, nil, `,"too_large":true`)
	}
	return p.send(body, e.Cursor)
}

func (p *publisher) send(body []byte, after events.Cursor) error {
	if err := p.ctx.Err(); err != nil {
		return err // after a rename, no further event may take the old subject
	}
	msg := &nats.Msg{Subject: p.subject, Header: nats.Header{headerCursor: {after.String()}}, Data: body}
	p.at = after.Sequence
	// Once an event is lost, all after it are refused, so the stream's last event is never past a gap.
	ack, err := p.js.PublishMsgAsync(msg, jetstream.WithExpectLastSequence(p.last))
	if err != nil {
		return err
	}
	p.last, p.unacked, p.bytes = p.last+1, append(p.unacked, ack), p.bytes+len(msg.Data)
	if len(p.unacked) < windowEvents && p.bytes < windowBytes {
		return nil
	}
	return p.Idle()
}

func (p *publisher) encode(e *events.Event, before, after []byte, more string) []byte {
	op := 'u'
	if e.Before == nil {
		op = 'c'
	} else if e.After == nil {
		op = 'd'
	}
	body := p.rows.Append(fmt.Appendf(make([]byte, 0, 512), `{"op":"%c","before":`, op), before)
	body = p.rows.Append(append(body, `,"after":`...), after)
	return fmt.Appendf(body, `,"ts_ms":%d,"source":{"table":%s,"incarnation":%q,"bucket":%d,"id":%d}%s}`,
		e.Time.UnixMilli(), p.table, e.Cursor.Incarnation, e.Bucket, e.Cursor.Sequence<<rowBits|e.Cursor.Row, more)
}

// Idle waits until every event sent is stored.
func (p *publisher) Idle() error {
	for _, ack := range p.unacked {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	p.unacked, p.bytes = nil, 0
	p.hold.MoveTo(p.at)
	return nil
}
