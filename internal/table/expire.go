package table

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

const never = math.MaxInt64

// An expiry removes the rows that have outlived a table's ttl. Its times are microseconds, as a timestamp's are.
//
// A file is taken up once all its rows have expired, or once its oldest has been expired for a slack. So a file is read
// at most once in each slack, and one that spans less time than that is dropped whole.
type expiry struct {
	*run
	ttl    time.Duration
	column int
	oldest map[*lake.File]int64 // of the rows that were left when a file was last read
}

// expireRows applies the table's ttl until the run ends.
func (r *run) expireRows() {
	e := &expiry{run: r}
	for r.indexed(r.ctx) == nil {
		settings, status := r.table.settings.Load(), r.committer.Status()
		var committed <-chan struct{}
		var rested, due <-chan time.Time
		if settings.TTL > 0 && !r.paused.Load() {
			began := time.Now()
			wait, err := e.pass(settings)
			if r.expiryErr.Store(&err); err != nil {
				wait = 5 * time.Second
			}
			committed, due = status.Superseded(), time.After(wait)
			// Without a rest, each commit would cost a look at every file, and a backlog would take a whole core.
			rested = time.After(max(time.Since(began), min(wait, max(e.slack()/4, 50*time.Millisecond))))
		} else {
			r.expiryErr.Store(nil)
		}
		select {
		case <-rested:
			select {
			case <-committed:
			case <-due:
			case <-r.reexpire:
			case <-r.ctx.Done():
			}
		case <-r.reexpire:
		case <-r.ctx.Done():
		}
	}
}

func (e *expiry) slack() time.Duration { return min(e.ttl/20, time.Hour) }

// timeOf gives a value's time. A date's is its end, so that no row goes early.
func (e *expiry) timeOf(value []byte) int64 {
	const day = int64(24 * time.Hour / time.Microsecond)
	switch {
	case value == nil:
		return never
	case e.schema.Fields[e.column].Kind == row.Date:
		return (row.Integer(value) + 1) * day
	}
	return row.Integer(value)
}

// dueAt gives the cutoff from which a file is due, and the one from which all its rows have expired.
func (e *expiry) dueAt(file *lake.File) (due, whole int64) {
	field, slack := e.schema.Fields[e.column], e.slack().Microseconds()
	lower, upper := file.Bounds(field)
	oldest, read := e.oldest[file]
	if !read {
		oldest = e.timeOf(lower)
	}
	if whole = e.timeOf(upper); file.HasNulls(field) {
		whole = never
	}
	return min(min(oldest, never-slack)+slack, whole), whole
}

// pass takes up the files that are due, for about batchTime, and gives the time until the next one is.
func (e *expiry) pass(settings *definition.Settings) (time.Duration, error) {
	e.compacting.Lock()
	defer e.compacting.Unlock()
	files, known := e.committer.Status().Manifests.Data(), e.oldest
	if column := e.schema.Index(settings.TTLColumn); column < 0 { // it has a new name, and this run is ending
		return time.Second, nil
	} else if column != e.column {
		e.column, known = column, nil
	}
	e.ttl, e.oldest = settings.TTL, make(map[*lake.File]int64)
	began := time.Now()
	cutoff := began.Add(-e.ttl).UnixMicro()
	next := cutoff + time.Hour.Microseconds() // and no later, since the clock may be set
	var expired []lake.Input
	var failed error // a file that fails does not hold up the others
	for _, file := range files {
		if oldest, read := known[file]; read {
			e.oldest[file] = oldest
		}
		due, whole := e.dueAt(file)
		if due <= cutoff && time.Since(began) < batchTime && !e.paused.Load() {
			var in lake.Input
			failed = cmp.Or(failed, e.table.registry.Indexing.Do(e.ctx, func() (err error) {
				in, err = e.expireFile(file, cutoff, whole <= cutoff)
				return err
			}))
			if due = cutoff + e.slack().Microseconds(); in.Dropped != nil {
				expired = append(expired, in)
			}
		}
		next = min(next, max(due, cutoff))
	}
	if err := e.committer.Expire(e.ctx, expired); err != nil {
		e.oldest, failed = nil, err
	}
	return time.Duration(next-cutoff) * time.Microsecond, failed
}

// expireFile gives a file with the rows that the lake is to lose, or nothing. A keyed table's go as ordinary deletes, and
// its file once the lake has them all.
func (e *expiry) expireFile(file *lake.File, cutoff int64, whole bool) (lake.Input, error) {
	in := e.committer.Input(file)
	if whole && (!e.schema.Keyed() || in.Dropped.Cardinality() == file.Rows) {
		in.Dropped.SetRange(0, uint64(file.Rows))
		return in, nil
	}
	oldest, found, deletes := int64(never), dv.NewRoaringPositionBitmap(), &writer.Batch{}
	var key []byte
	visit := func(pos uint64, values row.Values) error {
		switch at := e.timeOf(values[e.column]); {
		case at > cutoff:
			oldest = min(oldest, at)
		case !e.schema.Keyed():
			found.Set(pos)
		default:
			key = e.schema.KeyOf(key[:0], values)
			if deletes.Add(&writer.Record{Ordinal: uint32(deletes.Len()), Key: key}, nil, nil); deletes.Size() >= 256<<10 {
				defer func() { deletes = &writer.Batch{} }()
				return e.delete(file, deletes, cutoff)
			}
		}
		return nil
	}
	if e.oldest[file] != never {
		if err := e.lake.ReadFields(e.ctx, file, append([]int{e.column}, e.schema.Key...), in.Dropped, visit); err != nil {
			return lake.Input{}, err
		}
		if err := e.delete(file, deletes, cutoff); err != nil {
			return lake.Input{}, err
		}
	}
	if e.oldest[file] = oldest; found.IsEmpty() {
		return lake.Input{}, nil
	}
	in.Dropped.Or(found)
	return in, nil
}

// delete deletes keys of a file's bucket, unless they have been written since with a later time.
func (e *expiry) delete(file *lake.File, keys *writer.Batch, cutoff int64) error {
	if keys.Len() == 0 {
		return nil
	}
	lease, values := e.table.registry.Writes.Lease(), e.schema.NewValues()
	if err := e.unlessOverloaded(e.ctx); err != nil {
		return err
	}
	if err := lease.Grow(e.ctx, keys.Size()); err != nil {
		return err
	}
	defer lease.Release()
	release, err := e.holdShape()
	if err != nil {
		return err
	}
	defer release()
	requests := make([]*writer.Request, len(e.writers))
	requests[e.lake.BucketOf(file)] = &writer.Request{Batch: keys, Lease: lease.Split(keys.Size()), If: func(present []byte) bool {
		e.schema.Split(present, values)
		return e.timeOf(values[e.column]) <= cutoff
	}}
	_, err = e.submit(requests)
	return err
}

// indexed returns once the hot tier knows every key.
func (r *run) indexed(ctx context.Context) error {
	for _, w := range r.writers {
		select {
		case <-w.Indexed():
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
