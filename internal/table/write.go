package table

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/events"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/writer"
)

// A Write is one request's rows.
type Write struct {
	Body           io.Reader
	Decode         codec.Decoder
	Options        codec.Options
	IdempotencyKey string
	WaitForLake    bool
}

// Write validates a whole request, applies it, and returns once its changes are durable.
func (t *Table) Write(ctx context.Context, w Write) (result api.WriteResult, _ error) {
	schema, err := t.Schema(ctx)
	if err != nil {
		return result, err
	}
	lease := t.registry.Writes.Lease()
	defer lease.Release()
	split := &splitter{
		schema: schema, batches: make([]writer.Batch, schema.Buckets), lease: lease,
		maxKey: int(t.registry.Limits.KeyBytes), maxRow: t.registry.Journal.MaxRow(), only: t.nextFirst.Add(1),
	}
	var id *journal.Request
	var content *xxh3.Hasher
	if w.IdempotencyKey != "" {
		key := sha256.Sum256([]byte(w.IdempotencyKey))
		id, content = &journal.Request{Key: [16]byte(key[:])}, xxh3.New()
		w.Body, split.only = io.TeeReader(w.Body, content), binary.BigEndian.Uint32(key[:])
	}
	if err := split.decode(ctx, w.Decode, w.Body, w.Options); err != nil {
		return result, err
	}
	if id != nil {
		_, _ = io.WriteString(content, w.Options.Meaning()) // a hash cannot fail
		id.Body = content.Sum128().Bytes()
		defer t.keys.lock(id.Key)()
	}
	err = t.use(ctx, func(r *run) error {
		cursor, err := r.apply(ctx, split, id, w.WaitForLake)
		result = api.WriteResult{Rows: int(split.rows), Cursor: cursor.String()}
		return err
	})
	return result, err
}

// apply hands each bucket its rows, and gives the cursor after the last of their changes.
func (r *run) apply(ctx context.Context, split *splitter, id *journal.Request, waitForLake bool) (cursor events.Cursor, _ error) {
	if err := r.admit(ctx, id); err != nil {
		return cursor, err
	}
	if split.rows == 0 {
		return r.events.Start(ctx, events.Latest)
	}
	requests := make([]*writer.Request, len(r.writers))
	for bucket := range split.batches {
		if batch := &split.batches[bucket]; batch.Len() > 0 {
			requests[bucket] = &writer.Request{Batch: batch, Lease: split.lease.Split(batch.Size()), ID: id}
		}
	}
	sequences, err := r.submit(requests)
	if err != nil {
		return cursor, err
	}
	cursor.Incarnation = r.log.Incarnation()
	for bucket, sequence := range sequences {
		if sequence > cursor.Sequence {
			cursor.Sequence, cursor.Epoch = sequence, r.writers[bucket].Epoch
		}
	}
	if waitForLake {
		ctx, done := r.bound(ctx)
		defer done()
		for bucket, sequence := range sequences {
			if err := r.committer.Await(ctx, bucket, sequence); err != nil {
				return cursor, errCommit(err)
			}
		}
	}
	return cursor, nil
}

// admit refuses a request before any of it is applied.
func (r *run) admit(ctx context.Context, id *journal.Request) error {
	if err := r.table.registry.admitToDisk(); err != nil {
		return fmt.Errorf("nothing was applied, because %w", err)
	}
	// A table that cannot commit would otherwise take all the memory for writes, and hold up every other table.
	if err := r.committer.Status().Err; err != nil && r.table.registry.Writes.Tight() {
		return fault.Busy.New("nothing was applied, because commits are failing and the write buffers are full: %s", err.Error())
	}
	if upkeep := r.upkeep.Load(); upkeep.behind && upkeep.err != nil {
		return fault.Busy.New("nothing was applied, because small files are piling up: %s", upkeep.err.Error())
	} else if upkeep.behind {
		return fault.Busy.New("nothing was applied, because compaction is catching up with the table's small files")
	}
	if err := r.table.registry.Hot.Admit(ctx); err != nil {
		return fmt.Errorf("nothing was applied, because %w", err)
	}
	if id == nil {
		return nil
	}
	for _, w := range r.writers {
		earlier, err := w.Progress(id.Key)
		if err != nil {
			return err
		}
		if earlier.Rows > 0 && earlier.Body != id.Body {
			return fault.Unprocessable.New("this Idempotency-Key was used with another body or other parameters: give each request its own")
		}
	}
	return nil
}

// admitToDisk makes sure of room for all rows in flight: twice in the log, and once in the lake.
func (r *Registry) admitToDisk() error { return r.Disk.Admit(3 * r.Writes.Used()) }

// submit gives each bucket its request, if it has one. It waits for them all even if the client has gone, so that a retry
// finds this attempt's progress.
func (r *run) submit(requests []*writer.Request) ([]uint64, error) {
	r.barrier.RLock()
	defer r.barrier.RUnlock()
	refused := r.unlessPaused()
	sequences, failures := make([]uint64, len(requests)), make([]error, len(requests))
	var writing sync.WaitGroup
	for bucket, request := range requests {
		switch {
		case request == nil:
		case refused != nil:
			request.Lease.Release()
		default:
			writing.Go(func() { sequences[bucket], failures[bucket] = r.writers[bucket].Write(request) })
		}
	}
	writing.Wait()
	err := cmp.Or(failures...)
	if err == nil {
		return sequences, refused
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
