package table

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazildb/frazil/internal/commit"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/events"
	"github.com/frazildb/frazil/internal/feed"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/merge"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/internal/sweep"
	"github.com/frazildb/frazil/writer"
)

// A run is a table's writers and committer, from one recovery to the first failure of any of them.
type run struct {
	table     *Table
	ctx       context.Context
	fail      context.CancelCauseFunc
	schema    *row.Schema
	engine    *merge.Engine
	log       *journal.Log
	lake      *lake.Table
	events    *events.Source
	writers   []*writer.Writer
	committer *commit.Committer
	sweeper   *sweep.Sweeper
	dirty     chan struct{}
	logState  logState

	pausing              sync.Mutex // keeps paused in step with the catalog
	paused               atomic.Bool
	compacting           sync.Mutex
	reconsider, reexpire chan struct{} // for compaction and expiry; see nudge
	upkeep               atomic.Pointer[upkeepState]
	expiryErr            atomic.Pointer[error]
	debt                 atomic.Int64 // the files that compaction has yet to merge
	skew                 atomic.Pointer[knownSkew]

	users   sync.RWMutex // shared by those who use the writers, and taken to close them
	barrier sync.RWMutex // shared by writes, and taken to hold the table still
}

// open recovers the table. It takes what the last run's writers have left, by bucket, if there is anything.
func (t *Table) open(ctx context.Context, legacies []*writer.Legacy) (_ *run, err error) {
	r := &run{table: t, dirty: make(chan struct{}, 1), reconsider: make(chan struct{}, 1), reexpire: make(chan struct{}, 1)}
	r.upkeep.Store(&upkeepState{})
	r.ctx, r.fail = context.WithCancelCause(ctx)
	defer func() {
		if err != nil {
			r.close()
		}
		for _, unused := range legacies {
			if unused != nil {
				unused.Hot().Close()
			}
		}
	}()
	if err := t.reloadSettings(ctx); err != nil {
		return nil, err
	}
	if r.log, err = t.openLog(ctx); err != nil {
		return nil, err
	}
	current, err := t.registry.Catalog.Claim(ctx, t.record)
	if err != nil {
		return nil, err
	}
	r.paused.Store(current.Paused)
	var settings definition.Settings
	if settings, r.schema, err = definition.Compile(current.Metadata); err == nil {
		r.engine, err = merge.New(r.schema, settings.Rules)
	}
	if err != nil {
		return nil, err
	}
	if r.lake, err = lake.NewTable(t.registry.Lake, current.Location, current.Metadata, r.schema); err != nil {
		return nil, err
	}
	head, err := r.lake.ReadManifests(ctx, current.Metadata.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	grace := func() time.Duration { return t.settings.Load().Grace }
	sweeping := sweep.Config{Lake: r.lake, Load: t.load, Grace: grace, Logger: t.logger}
	if r.sweeper, err = sweep.New(ctx, sweeping, current, head); err != nil {
		return nil, err
	}
	r.events = &events.Source{Schema: r.schema, Log: r.log.Log, Lake: r.lake, Load: t.load, PinFiles: r.sweeper.Pin, HoldLog: r.holdLog}
	config := commit.Config{
		Catalog: t.registry.Catalog, Lake: r.lake, Dirty: r.dirty, Urgent: r.urgent, Logger: t.logger,
		Keyed: r.schema.Keyed(), Pacer: t.registry.Pacer, OnCommit: r.sweeper.Committed,
		Settings: r.settings, Fail: r.fail, OnRound: r.countRound,
	}
	if r.committer, err = commit.New(ctx, config, current, head); err != nil {
		return nil, err
	}
	if err := r.openWriters(current, settings, head, legacies); err != nil {
		return nil, err
	}
	for _, w := range r.writers {
		r.committer.Sources = append(r.committer.Sources, w)
	}
	t.recallBacklog(r.ctx, r.log, r.committer.Status().Table.Log, func(bucket int) uint64 { return r.writers[bucket].Tail() })
	return r, nil
}

// openLog creates the stream only for a log that has never had an owner. Any other must still be there.
func (t *Table) openLog(ctx context.Context) (*journal.Log, error) {
	current, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	logs := t.registry.Journal
	log, err := logs.Log(ctx, t.record.UUID, current.Log.Incarnation)
	if !errors.Is(err, journal.ErrLost) || current.Log.LastEpoch > 0 {
		return log, err
	}
	if err := logs.Create(ctx, t.record.UUID, current.Log.Incarnation, current.Log.Restarted); err != nil {
		return nil, err
	}
	return logs.Log(ctx, t.record.UUID, current.Log.Incarnation)
}

// settings are the table's, with compaction off while it is paused.
func (r *run) settings() definition.Settings {
	settings := *r.table.settings.Load()
	settings.AutoCompact = settings.AutoCompact && !r.paused.Load()
	return settings
}

// nudge has upkeep look again, although there has been no commit.
func (r *run) nudge() {
	signal(r.reconsider)
	signal(r.reexpire)
}

// urgent reports whether commits should not wait for their interval: memory is short, or the server is stopping.
func (r *run) urgent() bool {
	registry := r.table.registry
	return registry.hurried.Load() || slices.ContainsFunc(r.writers, func(w *writer.Writer) bool { return w.Hot.Due() }) ||
		(registry.Writes.Tight() && 2*r.leased() >= registry.meanLeased())
}

// leased is the memory that the table's next commit would give back.
func (r *run) leased() (bytes int64) {
	for _, w := range r.writers {
		bytes += w.Leased()
	}
	return bytes
}

// serve commits, feeds and keeps the table up until the run fails or the table stops, and returns why.
func (r *run) serve() error {
	var background sync.WaitGroup
	background.Go(r.watchSettings)
	background.Go(r.keepUp)
	background.Go(r.expireRows)
	background.Go(func() { r.sweeper.Run(r.ctx) })
	r.fail(r.committer.Run(r.ctx))
	background.Wait()
	return context.Cause(r.ctx)
}

// watchSettings passes changes of the table's properties on, and publishes the JSON feed while they ask for it.
func (r *run) watchSettings() {
	t := r.table
	for r.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(r.ctx)
		t.restartFeed.Store(&cancel)
		var publishing sync.WaitGroup
		on := t.settings.Load().JSONFeed
		if on {
			publishing.Go(func() { r.publish(ctx) })
		} else {
			t.moveFeed(ctx) // in case a crash cut a rename short
		}
		for ctx.Err() == nil && t.settings.Load().JSONFeed == on {
			select {
			case <-t.reloaded:
				r.sweeper.Wake()
				r.nudge()
			case <-ctx.Done():
			}
		}
		cancel()
		publishing.Wait()
	}
}

func (r *run) publish(ctx context.Context) {
	t, hold := r.table, r.events.NewHold()
	hold.MoveTo(0)
	defer hold.Release()
	for {
		err := feed.Run(ctx, t.registry.Journal.JetStream().Conn(), t.Name(), t.record.UUID, r.events, hold)
		if ctx.Err() != nil {
			return
		}
		t.logger.Error("the JSON feed failed, and will resume", "error", err)
		sleep(ctx, 5*time.Second)
	}
}

// enter keeps the writers open until leave, unless the run has ended.
func (r *run) enter() bool {
	if r.users.RLock(); r.ctx.Err() == nil {
		return true
	}
	r.users.RUnlock()
	return false
}

func (r *run) leave() { r.users.RUnlock() }

// close ends the run. If the table was reshaped, it gives what the writers leave to the next run.
func (r *run) close() (legacies []*writer.Legacy) {
	r.fail(nil)
	for _, w := range r.writers {
		w.Stop()
	}
	r.users.Lock()
	defer r.users.Unlock()
	for _, w := range r.writers {
		if r.reshaped() {
			legacies = append(legacies, w.Bequeath())
		} else {
			w.Close()
		}
	}
	return legacies
}

// bound derives a context that also ends with the run.
func (r *run) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(r.ctx, func() { cancel(r.failure()) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// failure is what a request that the end of the run interrupted is told.
func (r *run) failure() error {
	<-r.ctx.Done()
	return r.table.explain(context.Cause(r.ctx))
}
