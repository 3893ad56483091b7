package lake

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/internal/warehouse"
)

// openAtOnce is how many inputs of a rewrite are opened together. Each holds the end of its file.
const openAtOnce = 16

// Width is how many of the table's files are worth reading or writing at once.
func (t *Table) Width() int { return cap(t.writing) }

// Distant reports whether each call to the table's store takes a round trip.
func (t *Table) Distant() bool { return warehouse.IsS3(t.location) }

// Each calls work with each number below n, Width at a time. After a failure it starts no more, but lets the calls that
// are under way end: a write that was called off could still land after its file had been abandoned.
func (t *Table) Each(n int, work func(i int) error) error {
	group, unfailed := errgroup.WithContext(context.Background())
	group.SetLimit(t.Width())
	for i := 0; i < n && unfailed.Err() == nil; i++ {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// Together calls write with a Table that does not wait for its deletes, manifests and lists to be stored, and returns once
// they all are durable. They name each other only by path and size, so they need only one round trip between them.
func (t *Table) Together(write func(*Table) error) error {
	together := *t
	together.storing = &errgroup.Group{}
	together.storing.SetLimit(t.Width())
	err := write(&together)
	return cmp.Or(together.storing.Wait(), err)
}

// store writes a file, or within Together starts to.
func (t *Table) store(ctx context.Context, what, path string, content []byte) error {
	put := func() error {
		if err := warehouse.Put(ctx, t.Store, path, content); err != nil {
			return fmt.Errorf("write %s: %w", what, err)
		}
		return nil
	}
	if t.storing == nil {
		return put()
	}
	t.storing.Go(put)
	return nil
}

// inTurn visits inputs in order. It opens several at once, which on S3 also fetches the whole of each small one.
func (t *Table) inTurn(ctx context.Context, inputs []Input, visit func(Input, *source) error) error {
	for some := range slices.Chunk(inputs, openAtOnce) {
		sources := make([]*source, len(some))
		err := t.Each(len(some), func(i int) (err error) {
			if sources[i], err = t.open(ctx, some[i].Path); err == nil {
				_, err = sources[i].Seek(0, io.SeekEnd)
			}
			return err
		})
		for i, s := range sources {
			if err == nil {
				err = visit(some[i], s)
			}
			if s != nil {
				_ = s.Close() // it was only read
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
