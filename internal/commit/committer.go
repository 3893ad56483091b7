// Package commit turns a table's flushes into snapshots.
//
// Invariants:
//
//  1. A snapshot and the offsets that it reaches enter the catalog in one step, after every file it names is durable.
//  2. The committer's view of the head changes only when the catalog has accepted a commit. A failed round leaves its
//     flushes with their writers, and the next round commits those same flushes.
//  3. Nothing else adds snapshots to a streaming table, so the head that the committer remembers is the head.
//  4. Upkeep has snapshots of its own, committed between rounds, when no flush holds positions in the files it replaces.
//
// A round waits for the store three times: for every bucket's data files, for the deletes with the manifests and their
// list, and for the catalog's metadata file. Upkeep's snapshots wait for the last two. Rounds start an interval apart
// while there are writes, or further if the process cannot afford that, and not at all while there are none.
package commit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
)

// patience is how often a waiting committer asks whether it is urgent, and retryAfter its pause after a failure.
const (
	patience   = 200 * time.Millisecond
	retryAfter = time.Second
)

// A Source is a bucket's writer.
type Source interface {
	// Flush gives the bucket's uncommitted changes, and the same ones again until Committed is called.
	Flush(context.Context) (*lake.Flush, error)
	Committed()
	// Runs gives the paths of a partition's data files, in orders in which neighbours may merge. It gives several runs only
	// for as long as some files cannot be rewritten.
	Runs(partition string) [][]string
	Replaced(context.Context, *lake.Rewrite) error
}

// Config is what a committer works with.
type Config struct {
	Catalog  *catalog.Catalog
	Lake     *lake.Table
	Keyed    bool
	Pacer    *budget.Pacer
	OnCommit func(*catalog.Table, lake.Manifests) // called with each new snapshot
	OnRound  func(took time.Duration, err error)  // called after a round that has committed or failed
	Dirty    <-chan struct{}                      // signalled when a source has something new
	Urgent   func() bool                          // whether to commit before the interval is over
	Fail     func(error)                          // called when only a recovery can go on
	Settings func() definition.Settings
	Logger   *slog.Logger
}

// A Committer commits for one table.
type Committer struct {
	Config
	Sources []Source // by bucket; to be set before the first round

	round sync.Mutex // held throughout a round
	head  *head
	began time.Time // the latest round
	cost  int64     // of the catalog's changes since then

	mu     sync.Mutex
	status *Status
}

// New makes a committer for a table whose current snapshot has the given manifests.
func New(ctx context.Context, config Config, table *catalog.Table, manifests lake.Manifests) (*Committer, error) {
	head, err := newHead(ctx, config.Lake, table.Metadata, manifests)
	status := &Status{Table: table, Manifests: manifests, superseded: make(chan struct{})}
	return &Committer{Config: config, head: head, status: status}, err
}

// Deleted gives a copy of the head's deleted rows, by the path of their data file.
func (c *Committer) Deleted() map[string]*lake.Positions {
	c.round.Lock()
	defer c.round.Unlock()
	deleted := make(map[string]*lake.Positions)
	for path, d := range c.head.data {
		if len(d.covers) > 0 {
			deleted[path] = union(d.covers)
		}
	}
	return deleted
}

// Run commits until ctx ends.
func (c *Committer) Run(ctx context.Context) error {
	for began := time.Now(); ; {
		if c.Status().Err == nil {
			select {
			case <-c.Dirty:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := c.pause(ctx, began); err != nil {
			return err
		}
		began = time.Now()
		_ = c.Flush(ctx) // Status has the error, as it has that of a round that someone else forced
	}
}

// final reports whether an error means that the committer or a writer no longer knows the table's state.
func final(err error) bool { return errors.Is(err, fault.Conflict) || errors.Is(err, fault.NoTable) }

// pause waits until the next round is due.
func (c *Committer) pause(ctx context.Context, began time.Time) error {
	for {
		status := c.Status()
		interval := max(c.Settings().CommitInterval, status.stretched)
		switch err := status.Err; {
		case final(err):
			return err
		case err != nil:
			interval = retryAfter
		case c.Urgent():
			interval = min(interval, patience)
		}
		left := interval - time.Since(began)
		if left <= 0 {
			return ctx.Err()
		}
		select {
		case <-time.After(min(left, patience)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Flush returns once the lake holds every write that was acknowledged before the call.
func (c *Committer) Flush(ctx context.Context) error {
	return c.FlushThen(ctx, func(*Status) {})
}

// FlushThen flushes, and calls then before any other round can start.
func (c *Committer) FlushThen(ctx context.Context, then func(*Status)) error {
	c.round.Lock()
	defer c.round.Unlock()
	if err := c.Status().Err; final(err) {
		return err
	} else if err != nil { // the failed round's flushes come first
		if err := c.runRound(ctx); err != nil {
			return err
		}
	}
	if err := c.runRound(ctx); err != nil {
		return err
	}
	then(c.Status())
	return nil
}

func (c *Committer) runRound(ctx context.Context) error {
	began, before := time.Now(), c.Status()
	table, err := c.commitFlushes(ctx)
	switch {
	case err == nil && before.Err != nil:
		c.Logger.Info("commits succeed again")
	case err != nil && before.Err == nil && ctx.Err() == nil:
		c.Logger.Error("a commit failed and will be tried again; its rows are safe in the log", "error", err)
	}
	c.publish(func(s *Status) {
		if s.Err = err; err != nil {
			return
		}
		if s.Table, s.Manifests = table, c.head.manifests; table.Version != before.Table.Version {
			if s.Took = time.Since(began); !c.began.IsZero() {
				s.Interval = began.Sub(c.began)
			}
			c.began, s.stretched = began, c.Pacer.Spend(c, c.cost+c.Lake.TakeCost(), c.Settings().CommitInterval)
			c.cost = 0
		}
	})
	if err != nil || table.Version != before.Table.Version {
		c.OnRound(time.Since(began), err)
	}
	if err == nil && c.Settings().AutoCompact {
		if err := c.replace(ctx, nil); err != nil && ctx.Err() == nil {
			c.Logger.Warn("delete files could not be folded", "error", err)
		}
	}
	return err
}

func (c *Committer) commitFlushes(ctx context.Context) (*catalog.Table, error) {
	table := c.Status().Table
	flushes, err := c.gather(ctx)
	if err != nil {
		return nil, err
	}
	if len(flushes) > 0 {
		next, err := c.head.ingest(flushes)
		if err != nil {
			return nil, err
		}
		if table, err = c.commitSuccessor(ctx, next, flushes); err != nil {
			return nil, err
		}
	}
	for _, source := range c.Sources {
		source.Committed()
	}
	return table, nil
}

func (c *Committer) commitSuccessor(ctx context.Context, next *successor, flushes []*lake.Flush) (*catalog.Table, error) {
	table, files := c.Status().Table, c.Lake.Attempt()
	err := files.Together(func(files *lake.Table) error { return c.head.write(ctx, files, table.Metadata, next) })
	if err != nil {
		err = fmt.Errorf("%w: %w", catalog.ErrUnwritten, err)
	} else {
		table, err = c.Catalog.CommitFlushes(ctx, table.Record, flushes, next.commit(c.Settings()))
	}
	if errors.Is(err, catalog.ErrUnwritten) {
		files.Abandon(ctx)
	}
	if err != nil {
		return nil, err
	}
	if c.head.advance(next); next.snapshot != nil {
		c.cost += budget.FileCost + int64(len(table.JSON))
		c.OnCommit(table, next.manifests)
	}
	return table, nil
}

// gather gives the flushes that cover any of the log.
func (c *Committer) gather(ctx context.Context) (flushes []*lake.Flush, _ error) {
	all := make([]*lake.Flush, len(c.Sources))
	var group errgroup.Group
	group.SetLimit(c.Lake.Width())
	for i, source := range c.Sources {
		group.Go(func() (err error) {
			all[i], err = source.Flush(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, f := range all {
		if f.To != f.From {
			flushes = append(flushes, f)
		}
	}
	return flushes, nil
}
