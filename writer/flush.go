package writer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/position"
)

// pending is what the log range (from, to] adds to the lake and takes from it.
type pending struct {
	from, to   uint64
	partitions map[uint32]*pendingRows
	deleted    map[uint32][]uint64 // the numbers of rows of earlier flushes, by partition
	progress   []journal.Progress
	leases     []*budget.Lease

	checkpoint bool                 // the hot tier was frozen at to
	counters   []position.Partition // as they stood then
}

// pendingRows is a partition's rows with consecutive numbers. One that has been replaced already is nil.
type pendingRows struct {
	values string
	first  position.Ref
	rows   [][]byte
}

func newPending(from uint64) *pending {
	return &pending{from: from, to: from, partitions: make(map[uint32]*pendingRows), deleted: make(map[uint32][]uint64)}
}

func (p *pending) add(g *group, counter *position.Counter) {
	var last *pendingRows
	rowsOf := func(partition uint32) *pendingRows {
		if last == nil || last.first.Partition != partition {
			last = p.partitions[partition]
		}
		return last
	}
	for i := range g.changes {
		c := &g.changes[i]
		if c.replaces {
			if own := rowsOf(c.old.Partition); own != nil && c.old.Number >= own.first.Number {
				own.rows[c.old.Number-own.first.Number] = nil
			} else {
				p.deleted[c.old.Partition] = append(p.deleted[c.old.Partition], c.old.Number)
			}
		}
		if c.Row == nil {
			continue
		}
		if rowsOf(c.Ref.Partition) == nil {
			last = &pendingRows{values: counter.Values(c.Ref.Partition), first: c.Ref}
			p.partitions[c.Ref.Partition] = last
		}
		last.rows = append(last.rows, c.Row)
	}
	p.to, p.progress = g.sequence, append(p.progress, g.progress...)
	for _, r := range g.finished {
		p.leases = append(p.leases, r.Lease)
	}
}

func (p *pending) release() {
	for _, lease := range p.leases {
		lease.Release()
	}
}

type cutRequest struct {
	checkpoint bool
	reply      chan *pending
}

// cutPending runs on the merging goroutine, between two groups.
func (w *Writer) cutPending(checkpoint bool) *pending {
	cut := w.pending
	w.pending = newPending(cut.to)
	if cut.checkpoint = checkpoint; checkpoint {
		w.Hot.Freeze()
		cut.counters = w.counter.Partitions()
	}
	return cut
}

// WantCheckpoint has the next flush write the hot tier back, which shortens the next recovery.
func (w *Writer) WantCheckpoint() { w.checkpointWanted.Store(true) }

// Flush writes every answered request's changes to files. Until Committed is called, it gives the same flush again.
func (w *Writer) Flush(ctx context.Context) (*lake.Flush, error) {
	if w.cut == nil {
		request := cutRequest{checkpoint: w.checkpointWanted.Swap(false) || w.Hot.Full(), reply: make(chan *pending, 1)}
		if request.checkpoint {
			w.writeBack.Wait() // a slow Pebble holds back commits, and so writers
		}
		select {
		case w.cuts <- request:
			w.cut = <-request.reply
		case <-w.stopped:
			return nil, fault.Unavailable.New("%w", errStopped)
		}
	}
	if w.flush != nil {
		return w.flush, nil
	}
	var err error
	w.flush, err = w.write(ctx, w.cut)
	return w.flush, err
}

// write changes w.files only if it succeeds, so it can be tried again.
func (w *Writer) write(ctx context.Context, cut *pending) (_ *lake.Flush, err error) {
	flush := &lake.Flush{Bucket: w.Bucket, Epoch: w.Epoch, From: cut.from, To: cut.to}
	if flush.Deletes, err = w.locate(cut.deleted); err != nil {
		w.OnFailure(err)
		return nil, err
	}
	written, files := make(map[uint32]position.File), w.Lake.Attempt()
	defer func() {
		if err != nil {
			files.Abandon(ctx)
		}
	}()
	for _, id := range slices.Sorted(maps.Keys(cut.partitions)) {
		p := cut.partitions[id]
		rows, numbers := p.survivors()
		if len(rows) == 0 {
			continue
		}
		file, err := files.WriteData(ctx, p.values, rows)
		if err != nil {
			return nil, err
		}
		flush.Files = append(flush.Files, file)
		written[id] = position.NewFile(file.Path, numbers)
	}
	if len(cut.progress) > 0 {
		sequence, err := w.log.KeepProgress(ctx, cut.progress)
		if err != nil {
			return nil, err
		}
		w.sideSequence = sequence
	}
	if w.Schema.Keyed() {
		for id, file := range written {
			w.files.Add(id, file)
		}
	}
	return flush, nil
}

// survivors gives the rows that are still current, and their numbers.
func (p *pendingRows) survivors() (rows [][]byte, numbers position.Set) {
	rows = make([][]byte, 0, len(p.rows))
	for i, r := range p.rows {
		if r != nil {
			rows = append(rows, r)
			numbers.Add(p.first.Number + uint64(i))
		}
	}
	return rows, numbers
}

func (w *Writer) locate(deleted map[uint32][]uint64) (map[string]*lake.Positions, error) {
	byPath := make(map[string]*lake.Positions)
	var positions *lake.Positions
	var last string
	for partition, numbers := range deleted {
		slices.Sort(numbers)
		for _, number := range numbers {
			path, pos, found := w.files.Locate(position.Ref{Partition: partition, Number: number})
			if !found {
				return nil, fault.Damaged.New("the hot tier names row %d of partition %d, which no file holds: stop the server and delete the hot tier", number, partition)
			}
			if path != last {
				positions, last = dv.NewRoaringPositionBitmap(), path
				byPath[path] = positions
			}
			positions.Set(pos)
		}
	}
	return byPath, nil
}

// Committed tells the writer that the lake holds its latest flush.
func (w *Writer) Committed(ctx context.Context) {
	cut := w.cut
	w.cut, w.flush = nil, nil
	cut.release()
	if !cut.checkpoint {
		return
	}
	state, err := w.checkpointAt(cut.to, cut.counters).encode()
	w.writeBack.Go(func() {
		if err == nil {
			err = w.Hot.WriteBack(context.WithoutCancel(ctx), state, oldestNote())
		}
		if err != nil {
			// The frozen generation is the only copy in the hot tier, and the next Freeze would drop it.
			w.Stop()
			w.OnFailure(fmt.Errorf("checkpoint: %w", err))
		}
	})
}

// Runs gives the paths of each partition's data files, in the order of their row numbers. No flush may be outstanding.
func (w *Writer) Runs() (runs [][]string) {
	for _, files := range w.files {
		paths := make([]string, len(files))
		for i, file := range files {
			paths[i] = file.Path
		}
		runs = append(runs, paths)
	}
	return runs
}

// Replaced tells the writer that a rewrite is committed. No flush may be outstanding, so every delete that is still to
// come is a row number, and will be found in the new file.
func (w *Writer) Replaced(r *lake.Rewrite) error {
	paths, merged := make([]string, len(r.Inputs)), ""
	for i, in := range r.Inputs {
		paths[i] = in.Path
	}
	if r.Output != nil {
		merged = r.Output.Path
	}
	return w.files.Merge(paths, func(i int, pos uint64) bool { return r.Inputs[i].Dropped.Contains(pos) }, merged)
}

// Scan visits each row with its place in the lake. All writes must be committed, and nothing may write or flush.
func (w *Writer) Scan(visit func(path string, pos uint64, row []byte)) error {
	return w.Hot.Scan(func(ref position.Ref, row []byte) {
		path, pos, _ := w.files.Locate(ref)
		visit(path, pos, row)
	})
}
