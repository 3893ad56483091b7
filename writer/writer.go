// Package writer owns one bucket of a table: it merges writes, logs the changes, and flushes them to files.
//
// Invariants:
//
//  1. A request is answered, and its rows enter the hot tier, only after the log has stored their changes. Until
//     then they are in a group's overlay, which only later merges see.
//  2. Every request ends in an append, even one that changes nothing: that is what proves this writer still owns the
//     bucket, and what makes the request's progress durable.
//  3. The hot tier, less what pending holds, equals the files that Flush has written.
//  4. A checkpoint holds exactly the state at a cut, and is stored only once that cut's flush is committed.
//
// One goroutine merges. It fills a group while a second encodes and appends the previous one, so groups grow with
// the load. When an append returns, the merging goroutine applies that group to the hot tier and to pending, and
// answers its requests. The committer's goroutine calls Flush, which cuts pending off and writes it out. If an append
// fails, the writer stops and drops both groups: Open recovers from the lake and the log.
//
// This package serves the frazil binary, and makes no promise to other programs.
package writer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/position"
	"github.com/frazildb/frazil/internal/row"
)

// Config is what a writer works with. The writer closes Hot.
type Config struct {
	Schema         *row.Schema
	Layout, Bucket int
	Epoch          uint64
	Offset         uint64 // the lake holds the bucket's log up to here
	Log            *journal.Log
	Hot            *hottier.Bucket
	Lake           *lake.Table
	OnAppend       func()      // called when there is something new to flush
	OnFailure      func(error) // called when the writer cannot go on
}

// A Writer is the one owner of a bucket.
type Writer struct {
	Config
	log      *journal.Bucket
	requests chan *Request
	cuts     chan cutRequest
	stop     context.CancelFunc
	stopped  chan struct{}
	groups   sync.Pool

	// Of the merging goroutine.
	counter     *position.Counter
	partitioner *row.Partitioner
	current     *Request // partly merged
	next        *group   // being filled
	inFlight    *group   // being appended
	pending     *pending

	// Of the goroutine that flushes.
	files        position.Files
	cut          *pending    // cut off, and not yet committed
	flush        *lake.Flush // cut's files, once written
	sideSequence uint64
	writeBack    sync.WaitGroup

	checkpointWanted atomic.Bool
	tail             atomic.Uint64
}

// Open claims a bucket and recovers it, given the snapshot that holds its log up to the offset.
func Open(ctx context.Context, config Config, head lake.Manifests) (*Writer, error) {
	w := &Writer{
		Config:      config,
		requests:    make(chan *Request, journal.MaxProgress),
		cuts:        make(chan cutRequest),
		stopped:     make(chan struct{}),
		partitioner: config.Schema.NewPartitioner(),
		pending:     newPending(config.Offset),
	}
	w.groups.New = func() any { return newGroup(config.Schema.Type) }
	if err := w.recover(ctx, head); err != nil {
		config.Hot.Close()
		return nil, err
	}
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(w.stopped)
		if err := w.run(ctx); ctx.Err() == nil {
			w.OnFailure(err)
		}
	}()
	return w, nil
}

// Stop fails the requests in progress. Their rows may or may not be in the log.
func (w *Writer) Stop() {
	w.stop()
	<-w.stopped
}

// Close stops the writer and frees its memory. Nothing else may be using it.
func (w *Writer) Close() {
	w.Stop()
	w.writeBack.Wait()
	w.pending.release()
	if w.cut != nil {
		w.cut.release()
	}
	w.Hot.Close()
}

// A Request is rows for one bucket.
type Request struct {
	Batch *Batch
	Lease *budget.Lease    // for Batch, released once its rows are committed or have failed
	ID    *journal.Request // nil if the request has no idempotency key

	writer   *Writer
	applied  uint32 // the rows with a lower ordinal have been merged, now or in an earlier attempt
	sequence uint64
	done     chan struct{}
}

// Submit queues a request. The caller must Wait for it, and submit no other with the same ID until then.
func (w *Writer) Submit(r *Request) {
	r.writer, r.done = w, make(chan struct{})
	select {
	case w.requests <- r:
	case <-w.stopped:
	}
}

var errStopped = errors.New("the bucket's writer has stopped")

// Wait returns the sequence of the request's last message, once that is durable.
func (r *Request) Wait() (sequence uint64, _ error) {
	select {
	case <-r.done:
	case <-r.writer.stopped:
	}
	if r.sequence == 0 {
		r.Lease.Release()
		return 0, fault.Unavailable.New("%w", errStopped)
	}
	return r.sequence, nil
}

// Tail is the sequence of the bucket's latest message that is known to be durable.
func (w *Writer) Tail() uint64 { return w.tail.Load() }

// Lookup gives a key's row as of every answered request, or nil.
func (w *Writer) Lookup(key []byte) ([]byte, error) { return w.Hot.Lookup(key) }

func (w *Writer) run(ctx context.Context) error {
	appended := make(chan error, 1)
	defer func() {
		if w.inFlight != nil {
			<-appended
		}
	}()
	for {
		if err := w.merge(); err != nil {
			return err
		}
		if w.inFlight == nil && w.next != nil {
			w.inFlight, w.next = w.next, nil
			go func(g *group) { appended <- g.append(ctx, w.log) }(w.inFlight)
			continue
		}
		requests := w.requests
		if w.next != nil && w.next.full() {
			requests = nil
		}
		select {
		case r := <-requests:
			if err := w.begin(r); err != nil {
				return err
			}
		case err := <-appended:
			g := w.inFlight
			if w.inFlight = nil; err != nil {
				return err
			}
			w.apply(g)
			w.groups.Put(g.reset())
		case cut := <-w.cuts:
			cut.reply <- w.cutPending(cut.checkpoint)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
