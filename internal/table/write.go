package table

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/events"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/merge"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

// A Write is one request's rows.
type Write struct {
	Body           io.Reader
	Decode         codec.Decoder
	Options        codec.Options
	IdempotencyKey string
	WaitForLake    bool
	Partial        bool // each row sets the columns that it names, whatever the table's merge is
	SkipErrors     bool // rows at fault are set aside, and fail nothing
}

// Write validates a whole request, applies it, and returns once its changes are durable.
func (t *Table) Write(ctx context.Context, w Write) (result api.WriteResult, err error) {
	counted := &countedWrite{Reader: w.Body, began: time.Now()}
	w.Body = counted
	defer func() { t.countAnswer(counted, &result, err) }()
	first, err := t.running(ctx)
	if err != nil {
		return result, err
	}
	split := t.registry.newSplitter(first.schema, first.engine, w)
	defer split.lease.Release()
	split.only = t.nextFirst.Add(1)
	id, err := split.read(ctx, w)
	if err != nil {
		return result, err
	}
	if id != nil {
		defer t.keys.lock(id.Key)()
	}
	var applied *applied
	err = t.use(ctx, func(r *run) (err error) {
		applied, err = r.apply(ctx, split, id)
		return err
	})
	if err != nil {
		return result, err
	}
	t.countDurable(counted, applied)
	if result, err = applied.finish(ctx, split, w.WaitForLake); err == nil && result.RejectedRows > 0 && !w.SkipErrors {
		err = &RejectedError{result}
	}
	return result, err
}

func (r *Registry) newSplitter(schema *row.Schema, engine *merge.Engine, w Write) *splitter {
	return &splitter{
		schema: schema, engine: engine, partial: w.Partial, batches: make([]writer.Batch, schema.Buckets), lease: r.Writes.Lease(),
		rejections: &rejections{}, maxKey: int(r.Limits.KeyBytes), maxRow: r.Journal.MaxRow(),
	}
}

// A request's Body is so many bytes of its content's digest, and then a digest of which rows were skipped.
const contentDigest = 12

// read decodes a request, and gives its identity if it has an idempotency key.
func (s *splitter) read(ctx context.Context, w Write) (*journal.Request, error) {
	if w.IdempotencyKey == "" {
		return nil, s.decode(ctx, w)
	}
	key := sha256.Sum256([]byte(w.IdempotencyKey))
	id, content := &journal.Request{Key: [16]byte(key[:])}, xxh3.New()
	w.Body, s.only, s.rejections.request = io.TeeReader(w.Body, content), binary.BigEndian.Uint32(key[:]), hex.EncodeToString(id.Key[:])
	err := s.decode(ctx, w)
	_, _ = fmt.Fprint(content, w.Options.Meaning(), w.Partial) // a hash cannot fail
	id.Body = content.Sum128().Bytes()
	binary.BigEndian.PutUint32(id.Body[contentDigest:], s.skipped)
	return id, err
}

// applied is a request whose rows the writers have been given.
type applied struct {
	run       *run
	requests  []*writer.Request
	sequences []uint64 // by bucket
	err       error
}

// apply hands each bucket its rows. It gives an error only if none has been applied.
func (r *run) apply(ctx context.Context, split *splitter, id *journal.Request) (*applied, error) {
	repeated, err := r.admit(ctx, id)
	if err != nil {
		return nil, err
	}
	release, err := r.holdShape()
	if err != nil {
		return nil, err
	}
	defer release()
	if !repeated {
		if err := split.rejections.keepSkipped(r.ctx, r.table.registry.Journal.Rejected(r.table.UUID())); err != nil {
			return nil, fault.Unavailable.New("nothing was applied, because the rows at fault could not be kept: %w", err)
		}
	}
	split.adopt(r.schema)
	a, reject := &applied{run: r, requests: make([]*writer.Request, len(r.writers))}, split.rejections.ofMerge(r.schema)
	for bucket := range split.batches {
		if batch := &split.batches[bucket]; batch.Len() > 0 {
			a.requests[bucket] = &writer.Request{Batch: batch, Lease: split.lease.Split(batch.Size()), ID: id, Reject: reject}
		}
	}
	a.sequences, a.err = r.submit(a.requests)
	return a, nil
}

// finish gives the answer, whose cursor is after the last of the request's changes.
func (a *applied) finish(ctx context.Context, split *splitter, waitForLake bool) (result api.WriteResult, err error) {
	if a.err != nil {
		return result, a.err
	}
	r, unmerged := a.run, 0
	cursor := events.Cursor{Incarnation: r.log.Incarnation()}
	if split.rows == 0 {
		cursor, err = r.events.Start(ctx, events.Latest)
	}
	for bucket, sequence := range a.sequences {
		if sequence > cursor.Sequence {
			cursor.Sequence, cursor.Epoch = sequence, r.writers[bucket].Epoch
		}
		if a.requests[bucket] != nil {
			unmerged += a.requests[bucket].Rejected()
		}
	}
	if result = (api.WriteResult{Rows: split.rows, Cursor: cursor.String()}); err == nil && waitForLake {
		err = r.awaitLake(ctx, a.sequences)
	}
	if err != nil {
		return result, err
	}
	err = split.rejections.report(ctx, r.table, unmerged, &result)
	return result, err
}

func (r *run) awaitLake(ctx context.Context, sequences []uint64) error {
	ctx, done := r.bound(ctx)
	defer done()
	for bucket, sequence := range sequences {
		if err := r.committer.Await(ctx, bucket, sequence); err != nil && !r.reshaped() {
			return errCommit(err)
		}
	}
	return nil
}

// submit gives each bucket its request, if it has one. It waits for them all even if the client has gone, so that a retry
// finds this attempt's progress. The caller holds the table's shape.
func (r *run) submit(requests []*writer.Request) ([]uint64, error) {
	sequences, failures := make([]uint64, len(requests)), make([]error, len(requests))
	var writing sync.WaitGroup
	var last func()
	for bucket, request := range requests {
		if request == nil {
			continue
		}
		if last != nil {
			writing.Go(last)
		}
		last = func() { sequences[bucket], failures[bucket] = r.writers[bucket].Write(request) }
	}
	if last != nil {
		last()
	}
	writing.Wait()
	err := cmp.Or(failures...)
	if err == nil {
		return sequences, nil
	}
	if errors.Is(err, writer.ErrStopped) {
		err = r.failure()
	}
	return nil, fmt.Errorf("part of the request may have been applied; send it again with the same Idempotency-Key: %w", errRead(err))
}

// keyLocks lets one request with an idempotency key run at a time.
type keyLocks struct {
	held sync.Map // a key's digest to a channel that is closed on unlock
}

func (k *keyLocks) lock(key [16]byte) (unlock func()) {
	mine := make(chan struct{})
	for {
		other, taken := k.held.LoadOrStore(key, mine)
		if !taken {
			return func() {
				k.held.Delete(key)
				close(mine)
			}
		}
		<-other.(chan struct{})
	}
}
