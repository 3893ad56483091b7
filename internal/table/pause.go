package table

import (
	"context"

	"github.com/frazildb/frazil/internal/fault"
)

// Pause refuses writes and stops upkeep, across restarts. Once it returns, the table gets no new snapshot and loses none.
func (t *Table) Pause(ctx context.Context) error {
	return t.use(ctx, func(r *run) error {
		if err := r.setPaused(ctx, true); err != nil {
			return err
		}
		// Both locks wait for what began before the pause.
		r.compacting.Lock()
		defer r.compacting.Unlock()
		r.barrier.Lock()
		defer r.barrier.Unlock()
		return errCommit(r.committer.Flush(r.ctx))
	})
}

// Resume undoes Pause.
func (t *Table) Resume(ctx context.Context) error {
	return t.use(ctx, func(r *run) error {
		defer r.nudge()
		return r.setPaused(ctx, false)
	})
}

func (r *run) setPaused(ctx context.Context, paused bool) error {
	r.pausing.Lock()
	defer r.pausing.Unlock()
	err := r.table.registry.Catalog.SetPaused(ctx, r.table.record, paused)
	if err == nil {
		r.paused.Store(paused)
	}
	return err
}

// unlessPaused refuses what a paused table does not do.
func (r *run) unlessPaused() error {
	if !r.paused.Load() {
		return nil
	}
	return fault.Unavailable.New("nothing was done, because %s is paused until POST /api/v1/tables/%[1]s/resume", r.table.Name())
}
