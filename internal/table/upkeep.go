package table

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/commit"
	"github.com/frazildb/frazil/internal/compact"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
)

const (
	// A batch of rewrites is committed once it has taken this long, and the table then rests for restFactor times as
	// long. So upkeep takes a bounded share of a core from ingest, and the files that die meanwhile are never rewritten.
	batchTime  = time.Second
	restFactor = 4
	// With a span of hurryFiles to merge there is no rest, and with one of behindFiles, writers are held back.
	hurryFiles, behindFiles = 32, 256
)

// upkeepState is how a run's compaction stands. It is never changed.
type upkeepState struct {
	behind bool // writers must wait
	err    error
}

// keepUp compacts after each commit that makes it worthwhile, until the run ends.
func (r *run) keepUp() {
	for r.ctx.Err() == nil {
		status := r.committer.Status()
		r.compacting.Lock()
		took, hurry, err := r.compactSome(nil)
		r.compacting.Unlock()
		switch {
		case err != nil:
			sleep(r.ctx, 5*time.Second)
		case took == 0:
			select {
			case <-status.Superseded():
			case <-r.reconsider:
			case <-r.ctx.Done():
			}
		case !hurry:
			sleep(r.ctx, restFactor*took)
		}
	}
}

// compactSome commits one batch of the rewrites that are due and leave reserved files alone. took is 0 if there were none.
// The caller holds compacting.
func (r *run) compactSome(reserved map[string]bool) (took time.Duration, hurry bool, err error) {
	var rewrites []*lake.Rewrite
	most := 0 // of any partition's files that wait to be merged
	if r.settings().AutoCompact {
		rewrites = r.committer.Plan(commit.Planner{Reserved: reserved, Order: *r.table.order.Load(), Choose: func(files []compact.File) []compact.Span {
			spans, due := compact.Choose(files), 0
			for _, span := range spans {
				due += span.End - span.Start
			}
			most = max(most, due)
			return spans
		}})
	}
	before := r.upkeep.Load()
	r.upkeep.Store(&upkeepState{behind: most >= behindFiles, err: before.err})
	if _, took, err = r.rewriteBatch(r.ctx, rewrites); err != nil && before.err == nil && r.ctx.Err() == nil {
		r.table.logger.Error("compaction failed, and will be tried again", "error", err)
	}
	r.upkeep.Store(&upkeepState{behind: most >= behindFiles, err: errCompaction(err)})
	return took, most >= hurryFiles, err
}

func errCompaction(cause error) error {
	if cause == nil || errors.Is(cause, fault.Damaged) {
		return cause
	}
	return fault.Unavailable.New("compaction fails: %s", cause.Error())
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// rewriteBatch does rewrites for about batchTime, commits those that worked as one snapshot, and gives the rest.
func (r *run) rewriteBatch(ctx context.Context, rewrites []*lake.Rewrite) (rest []*lake.Rewrite, took time.Duration, failed error) {
	if len(rewrites) == 0 {
		return nil, 0, nil
	}
	files := r.lake.Attempt()
	var done []*lake.Rewrite
	failed = r.table.registry.Rewriting.Do(ctx, func() (failed error) {
		began := time.Now()
		for rest = rewrites; len(rest) > 0 && took < batchTime; rest, took = rest[1:], max(time.Since(began), 1) {
			if err := files.Rewrite(ctx, rest[0]); err != nil {
				failed = cmp.Or(failed, err) // the warehouse has removed what it wrote
			} else {
				done = append(done, rest[0])
			}
		}
		return failed
	})
	if len(done) == 0 {
		return rest, took, failed
	}
	err := r.committer.Replace(r.ctx, done)
	if errors.Is(err, commit.ErrBehind) || errors.Is(err, catalog.ErrUnwritten) {
		files.Abandon(ctx)
	}
	return rest, took, cmp.Or(failed, err)
}

// Compact flushes, and then rewrites the table into the fewest files, all sorted, and none with a deleted row.
func (t *Table) Compact(ctx context.Context) error {
	if err := t.Flush(ctx); err != nil {
		return err
	}
	return t.use(ctx, func(r *run) (err error) {
		ctx, done := r.bound(ctx)
		defer done()
		if err := r.indexed(ctx); err != nil {
			return err
		}
		r.compacting.Lock()
		defer r.compacting.Unlock()
		if err := r.unlessPaused(); err != nil {
			return err
		}
		rewrites := r.committer.Plan(commit.Planner{Everything: true, Order: *t.order.Load(), Choose: compact.All})
		for len(rewrites) > 0 {
			if rewrites, _, err = r.rewriteBatch(ctx, rewrites); len(rewrites) == 0 || err != nil {
				break
			}
			if err := r.unlessPaused(); err != nil {
				return err
			}
			// Ingest goes on, and its small files cannot wait for the end.
			_, _, _ = r.compactSome(inputsOf(rewrites)) // describe has the error
		}
		return cmp.Or(errCompaction(err), errCommit(r.committer.Status().Err))
	})
}

func inputsOf(rewrites []*lake.Rewrite) map[string]bool {
	paths := make(map[string]bool)
	for _, r := range rewrites {
		for _, in := range r.Inputs {
			paths[in.Path] = true
		}
	}
	return paths
}
