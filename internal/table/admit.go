package table

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
)

// admit refuses a request before any of it is applied, or tells whether some of it has been before.
func (r *run) admit(ctx context.Context, id *journal.Request) (repeated bool, _ error) {
	if err := r.unlessOverloaded(ctx); err != nil || id == nil {
		return false, err
	}
	for _, w := range r.writers {
		earlier, err := w.Progress(id.Key)
		if err != nil {
			return false, err
		}
		switch {
		case earlier.Rows == 0:
			continue
		case !bytes.Equal(earlier.Body[:contentDigest], id.Body[:contentDigest]):
			return false, fault.Unprocessable.New("this Idempotency-Key was used with another body or other parameters: give each request its own")
		case earlier.Body != id.Body: // progress counts a skipped row as done, so it would now be passed over in silence
			return false, fault.Unprocessable.New("nothing more was applied, because the table has been altered since this Idempotency-Key was used, "+
				"and would now skip other rows of the request: send those in GET /api/v1/tables/%s/rejected with a new key", r.table.Name())
		}
		repeated = true
	}
	return repeated, nil
}

// unlessOverloaded refuses writes that the table could not keep up with.
func (r *run) unlessOverloaded(ctx context.Context) error {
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
	return nil
}

// admitToDisk makes sure of room for all rows in flight: twice in the log, and once in the lake.
// Asking the system is a twentieth of a small write's cost, so it is not asked again at once while there is plenty.
func (r *Registry) admitToDisk() error {
	const plenty, lasts = 1 << 30, 10 * time.Millisecond
	if at := r.hadPlenty.Load(); at != nil && time.Since(*at) < lasts {
		return nil
	}
	needed := 3 * r.Writes.Used()
	if r.Disk.Admit(needed+plenty) != nil {
		return r.Disk.Admit(needed)
	}
	r.hadPlenty.Store(new(time.Now()))
	return nil
}

// holdShape keeps the table from being paused or altered until release is called, unless it has been already.
func (r *run) holdShape() (release func(), _ error) {
	r.barrier.RLock()
	err := r.unlessPaused()
	if r.reshaped() {
		err = errReshaped
	}
	if err != nil {
		r.barrier.RUnlock()
		return nil, err
	}
	return r.barrier.RUnlock, nil
}
