package writer

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/position"
	"github.com/frazildb/frazil/internal/row"
)

// groupBytes is the size at which a group takes no more rows. With one more change of two rows, each a third of the
// payload limit, the message still fits that limit.
const groupBytes = 1 << 20

// A change gives a key a new entry, whose Row is nil for a deletion.
type change struct {
	key []byte
	hottier.Entry
	replaces bool
	old      position.Ref
}

// A group is the changes of one log message.
type group struct {
	changes  []change
	overlay  map[string]int32 // a key's latest change
	images   *row.Changes
	progress []journal.Progress
	finished []*Request
	body     bytes.Buffer
	sequence uint64
}

func newGroup(t *row.Type) *group {
	return &group{overlay: make(map[string]int32), images: row.NewChanges(t)}
}

func (g *group) full() bool {
	return g.images.Size() >= groupBytes || len(g.progress) >= journal.MaxProgress || len(g.finished) >= 16*journal.MaxProgress
}

func (g *group) reset() *group {
	clear(g.changes)
	clear(g.finished)
	clear(g.overlay)
	g.changes, g.progress, g.finished = g.changes[:0], g.progress[:0], g.finished[:0]
	g.images.Reset()
	g.body.Reset()
	return g
}

// append stores the group in the log. It only reads what the merging goroutine may be reading too.
func (g *group) append(ctx context.Context, log *journal.Bucket) (err error) {
	if g.images.Len() > 0 {
		if err := row.WriteStream(&g.body, g.images.Batch()); err != nil {
			return err
		}
	}
	g.sequence, err = log.Append(ctx, g.body.Bytes(), g.progress)
	return err
}

// merge moves rows of the current piece into the next group, until one of them is done.
func (w *Writer) merge() error {
	p := w.current
	if p == nil || (w.next != nil && w.next.full()) {
		return nil
	}
	if w.next == nil {
		w.next = w.groups.Get().(*group)
	}
	g := w.next
	for ; p.rows > 0 && g.images.Size() < groupBytes; p.rows-- {
		w.prefetch(p.Batch)
		ordinal, key, after := p.Batch.take()
		if ordinal < p.applied {
			continue
		}
		before, err := w.rowBefore(p, key)
		if err != nil {
			return err
		}
		if p.applied = ordinal + 1; p.If == nil || (before.Row != nil && p.If(before.Row)) {
			w.mergeRow(g, key, before, after)
		}
	}
	if p.ID != nil {
		g.progress = append(g.progress, journal.Progress{Request: *p.ID, Rows: p.applied, Time: time.Now().Unix()})
	}
	if p.rows > 0 {
		return nil
	}
	if w.current = nil; p.last {
		g.finished = append(g.finished, p.Request)
	}
	p.view.Release()
	close(p.merged)
	return nil
}

// prefetch, called before each row is taken from a batch, brings the next keys' entries into the processor's cache.
func (w *Writer) prefetch(b *Batch) {
	if w.Schema.Keyed() && b.Len()%hottier.Ahead == 0 {
		var ahead [hottier.Ahead][]byte
		w.Hot.Prefetch(b.nextKeys(ahead[:0]))
	}
}

// rowBefore gives the entry, with its row, of the key of a piece's next row.
func (w *Writer) rowBefore(p *piece, key []byte) (hottier.Entry, error) {
	e, known := w.latest(key)
	if known && !e.Cold() {
		return e, nil
	}
	var older hottier.Entry
	if p.older != nil {
		older = p.older[len(p.older)-p.rows]
	}
	if known && (older.Row == nil || older.Ref != e.Ref) {
		return e, fmt.Errorf("the cold row %d of partition %d was not fetched", e.Ref.Number, e.Ref.Partition)
	}
	return older, nil
}

// mergeRow replaces a key's row with after, or deletes it if after is nil.
func (w *Writer) mergeRow(g *group, key []byte, before hottier.Entry, after []byte) {
	switch {
	case bytes.Equal(before.Row, after):
		return
	case before.Row == nil:
		g.images.Append(row.Insert, after)
	case after == nil:
		g.images.Append(row.Delete, before.Row)
	default:
		g.images.Append(row.UpdateBefore, before.Row)
		g.images.Append(row.UpdateAfter, after)
	}
	w.record(g, key, before, after)
}

// latest gives a key's entry as of every merge, durable or not, if memory has one.
func (w *Writer) latest(key []byte) (_ hottier.Entry, known bool) {
	if len(key) == 0 {
		return hottier.Entry{}, true
	}
	for _, g := range [...]*group{w.next, w.inFlight} {
		if g != nil {
			if i, found := g.overlay[string(key)]; found {
				return g.changes[i].Entry, true
			}
		}
	}
	return w.Hot.Get(key)
}

// record numbers a key's new row, and adds the change to a group. key and after must not change from now on.
func (w *Writer) record(g *group, key []byte, before hottier.Entry, after []byte) {
	c := change{key: key, replaces: before.Row != nil, old: before.Ref}
	if after != nil {
		c.Entry = hottier.Entry{Ref: w.counter.Take(w.partitioner.Of(after), 1), Row: after}
	}
	if len(key) > 0 {
		g.overlay[unsafe.String(&key[0], len(key))] = int32(len(g.changes))
	}
	g.changes = append(g.changes, c)
}

// apply makes a durable group visible, and answers its requests.
func (w *Writer) apply(g *group) {
	w.Hot.Update(func(hot hottier.Change) {
		if w.Schema.Keyed() {
			w.put(hot, g.changes)
		}
		noteProgress(hot, g.progress)
	})
	w.rebuild.Load().note(g.changes)
	w.pending.add(g, w.counter)
	w.tail.Store(g.sequence)
	w.OnAppend()
	for _, r := range g.finished {
		w.leased.Add(r.Lease.Held())
		r.sequence = g.sequence
		close(r.done)
	}
}

func (w *Writer) put(hot hottier.Change, changes []change) {
	var keys [hottier.Ahead][]byte
	for some := range slices.Chunk(changes, hottier.Ahead) {
		for i := range some {
			keys[i] = some[i].key
		}
		w.Hot.Prefetch(keys[:len(some)])
		for i := range some {
			hot.Put(some[i].key, some[i].Entry)
		}
	}
}
