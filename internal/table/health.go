package table

import (
	"time"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/commit"
	"github.com/frazildb/frazil/internal/lake"
)

// Health is how a table stands, as far as memory tells.
type Health struct {
	State string
	Since time.Time // when the state began, unless it is a pause
	api.Contents
	Buckets int

	Freshness      time.Duration
	CommitInterval time.Duration // the target
	Stretched      time.Duration // the least interval that the process can afford
	CommitTook     time.Duration
	Retention      time.Duration

	CompactionDebt   int64 // files
	CompactionBehind bool  // so far that writes are refused
	HotMemoryBytes   int64
	UnindexedRows    int64

	Stopped, CommitErr, CompactionErr, ExpiryErr error
}

// Health waits for nothing, so that it can be asked of every table each second, and answers when all else hangs.
func (t *Table) Health() Health {
	state := t.state.Load()
	h := Health{State: api.StateRecovering, Since: state.since, Stopped: state.err, Buckets: len(t.record.Log.Buckets)}
	if settings := t.settings.Load(); settings != nil {
		h.CommitInterval, h.Retention = settings.CommitInterval, settings.Retention
	}
	if state.err != nil {
		h.State = api.StateStopped
	} else if state.run != nil {
		state.run.health(&h)
	}
	if known := t.contents.Load(); known != nil {
		h.Contents = *known
	}
	h.Freshness = t.backlog.Age(time.Now())
	return h
}

func (r *run) health(h *Health) {
	if h.State = api.StateRunning; r.paused.Load() {
		h.State = api.StatePaused
	}
	status, upkeep := r.committer.Status(), r.upkeep.Load()
	r.settle(status) // a write may be noted after its commit
	r.table.contents.Store(new(contents(lake.TallyOf(status.Table.Metadata.CurrentSnapshot()))))
	h.Stretched, h.CommitTook, h.CommitErr = status.Stretched(), status.Took, status.Err
	h.CompactionDebt, h.CompactionBehind, h.CompactionErr = r.debt.Load(), upkeep.behind, upkeep.err
	if cause := r.expiryErr.Load(); cause != nil {
		h.ExpiryErr = *cause
	}
	for _, w := range r.writers {
		h.HotMemoryBytes += w.Hot.MemoryBytes()
		h.UnindexedRows += w.Unindexed()
	}
}

func (r *run) settle(status *commit.Status) {
	r.table.backlog.Settle(func(bucket int) uint64 { return status.Table.Log.Buckets[bucket].Offset })
}

// recallBacklog finds the age of what recovery has replayed. It passes over as many control records as a few restarts leave.
func (r *run) recallBacklog() {
	log := r.committer.Status().Table.Log
	r.table.backlog.Reset()
	for bucket, w := range r.writers {
		for after, left := log.Buckets[bucket].Offset, 20; after < w.Tail() && left > 0; left-- {
			m, err := r.log.After(r.ctx, log.Layout, bucket, after)
			if err != nil {
				break // the writers will meet the same failure
			}
			if after = m.Sequence; len(m.Body) > 0 {
				r.table.backlog.Add(m.Time, append(make([]uint64, bucket), w.Tail()))
				break
			}
		}
	}
}

// Skew is the warning that one bucket has most of the rows, or is empty. It goes through every file, once for each commit.
func (t *Table) Skew() string {
	r := t.state.Load().run
	if r == nil || !r.schema.Keyed() {
		return ""
	}
	known, version := r.skew.Load(), r.committer.Status().Table.Version
	if known == nil || known.version != version {
		known = &knownSkew{version, skew(r.buckets(), r.schema.Fields[r.schema.BucketKey].Name)}
		r.skew.Store(known)
	}
	return known.warning
}

type knownSkew struct {
	version int // of the catalog's record
	warning string
}
