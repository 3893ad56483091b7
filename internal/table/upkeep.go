package table

import (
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

// keepUp compacts after each commit that makes it worthwhile, until the run ends.
func (r *run) keepUp() {
	for failing := false; r.ctx.Err() == nil; {
		status := r.committer.Status()
		choose := compact.Choose
		if !r.table.settings.Load().AutoCompact {
			choose = func([]compact.File) []compact.Span { return nil }
		}
		took, hurry, err := r.compact(r.ctx, choose, batchTime)
		switch {
		case err != nil && r.ctx.Err() == nil:
			if !failing && !errors.Is(err, commit.ErrBehind) {
				r.table.logger.Error("compaction failed, and will be tried again", "error", err)
			}
			r.sleep(5 * time.Second)
		case took == 0:
			select {
			case <-status.Superseded():
			case <-r.reconsider:
			case <-r.ctx.Done():
			}
		case !hurry:
			r.sleep(restFactor * took)
		}
		failing = err != nil
	}
}

func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

// compact rewrites what choose asks for, starting no rewrite after limit, and commits the result as one snapshot.
// It gives how long the rewriting took, which is 0 if there was nothing to do.
func (r *run) compact(ctx context.Context, choose func([]compact.File) []compact.Span, limit time.Duration) (took time.Duration, hurry bool, _ error) {
	r.compacting.Lock()
	defer r.compacting.Unlock()
	behind := false
	rewrites := r.committer.Plan(func(files []compact.File) []compact.Span {
		spans, due := choose(files), 0
		for _, span := range spans {
			due += span.End - span.Start
		}
		hurry, behind = hurry || due >= hurryFiles, behind || (due >= behindFiles && limit == batchTime)
		return spans
	})
	if r.behind.Store(behind); len(rewrites) == 0 {
		return 0, false, nil
	}
	select {
	case r.table.registry.rewriting <- struct{}{}:
	case <-ctx.Done():
		return 0, false, ctx.Err()
	}
	began, attempt := time.Now(), r.lake.Attempt()
	done, err := rewriteAll(ctx, attempt, rewrites, began.Add(limit))
	<-r.table.registry.rewriting
	took = max(time.Since(began), 1)
	if err != nil {
		attempt.Abandon(ctx)
		return took, false, err
	}
	if err = r.committer.Replace(r.ctx, done); errors.Is(err, commit.ErrBehind) || errors.Is(err, catalog.ErrUnwritten) {
		attempt.Abandon(ctx)
	}
	return took, hurry, err
}

func rewriteAll(ctx context.Context, files *lake.Table, rewrites []*lake.Rewrite, deadline time.Time) (done []*lake.Rewrite, _ error) {
	for i, rewrite := range rewrites {
		if err := files.Rewrite(ctx, rewrite); err != nil || time.Now().After(deadline) {
			return rewrites[:i+1], err
		}
	}
	return rewrites, nil
}

// Compact flushes, and then rewrites the table into the fewest files, none with a deleted row.
func (t *Table) Compact(ctx context.Context) error {
	if err := t.Flush(ctx); err != nil {
		return err
	}
	return t.use(ctx, func(r *run) error {
		ctx, done := r.bound(ctx)
		defer done()
		if _, _, err := r.compact(ctx, compact.All, 1000*time.Hour); errors.Is(err, fault.Damaged) {
			return err
		} else if err != nil {
			return fault.Unavailable.New("compaction failed: %s", err.Error())
		}
		return errCommit(r.committer.Status().Err)
	})
}
