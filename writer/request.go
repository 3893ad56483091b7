package writer

import (
	"context"
	"errors"

	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
)

// A piece has at most so many rows, and unless it has only one, their old rows take at most so many bytes.
const pieceRows, pieceBytes = 8192, 8 << 20

// A Request is rows for one bucket.
type Request struct {
	Batch *Batch
	Lease *budget.Lease         // for Batch, released once its rows are committed or have failed
	ID    *journal.Request      // nil if the request has no idempotency key
	If    func(row []byte) bool // if not nil, only keys whose present row passes are written

	applied  uint32 // the rows with a lower ordinal have been merged, now or in an earlier attempt
	sequence uint64
	done     chan struct{}
}

// A piece is the next rows of a request, with all that memory may lack to merge them.
type piece struct {
	*Request
	rows   int
	older  []hottier.Entry // by row, or nil if memory lacks nothing
	view   *hottier.View   // under which older was read
	last   bool
	merged chan struct{}
}

// ErrStopped is the answer of a writer that has failed or been stopped.
var ErrStopped = fault.Unavailable.New("the bucket's writer has stopped")

// Write merges a request, and returns the sequence of its last message once that is durable. After an error, some of its
// first rows may have been applied. No other request with the same ID may be running.
//
// Reads of Pebble and the lake happen here, on the caller's goroutine, so they hold up no other request.
func (w *Writer) Write(r *Request) (sequence uint64, failure error) {
	if r.done = make(chan struct{}); r.ID != nil {
		earlier, err := w.Progress(r.ID.Key)
		if r.applied = earlier.Rows; err != nil {
			r.Lease.Release()
			return 0, err
		}
	}
	fetched, most := r.Lease.Split(0), pieceRows
	defer fetched.Release()
	for last := false; !last; fetched.Release() {
		var p *piece
		p, failure = w.prepare(w.ctx, r, &most, fetched)
		last = p.last
		select {
		case w.pieces <- p:
			w.await(p.merged)
		case <-w.stopped:
			last = true
		}
	}
	if w.await(r.done); r.sequence == 0 {
		r.Lease.Release()
		return 0, ErrStopped
	}
	if failure != nil && w.ctx.Err() != nil {
		failure = ErrStopped
	}
	return r.sequence, failure
}

func (w *Writer) await(done <-chan struct{}) {
	select {
	case <-done:
	case <-w.stopped:
	}
}

// prepare makes a request's next piece. After an error that is an empty last one, which ends the request in order.
func (w *Writer) prepare(ctx context.Context, r *Request, most *int, fetched *budget.Lease) (*piece, error) {
	p := &piece{Request: r, view: w.Hot.Pin(), last: true, merged: make(chan struct{})}
	select {
	case <-w.stopped: // and the batch is as it was left, in the middle of a piece
		return p, ErrStopped
	default:
	}
	if !w.Schema.Keyed() || (w.rebuild.Load() == nil && p.view.Whole()) {
		p.rows = r.Batch.Len()
		return p, nil
	}
	for {
		found := newResolution(r.Batch.nextKeys(make([][]byte, 0, min(*most, r.Batch.Len()))), toMerge)
		if *most > 1 {
			found.limit = pieceBytes
		}
		switch err := w.resolve(ctx, p.view, found); {
		case errors.Is(err, errOverLimit):
			*most = max(1, *most/8)
		case err != nil:
			return p, err
		default:
			fetched.Overdraw(found.bytes.Load())
			p.rows, p.older, p.last = len(found.keys), found.entries, len(found.keys) == r.Batch.Len()
			return p, nil
		}
	}
}
