package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/measure"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

// patience is how long a request waits for its table to recover.
const patience = 30 * time.Second

// A Table is one streaming table. When its run fails, it recovers into a new one, just as after a restart.
type Table struct {
	registry *Registry
	record   catalog.Record // as at the start; Name follows renames
	logger   *slog.Logger

	name        atomic.Pointer[ident.Name]
	restartFeed atomic.Pointer[context.CancelFunc]

	resetting sync.Mutex
	altering  sync.Mutex
	state     atomic.Pointer[state]
	retry     chan struct{} // ends the wait before the next recovery
	cancel    context.CancelCauseFunc
	finished  chan struct{}

	reloading sync.Mutex
	settings  atomic.Pointer[definition.Settings]
	order     atomic.Pointer[icetable.SortOrder]
	reloaded  chan struct{}

	keys      keyLocks
	nextFirst atomic.Uint32 // spreads an append table's requests over its buckets

	measures  measure.Table
	backlog   measure.Backlog
	contents  atomic.Pointer[api.Contents] // as last seen, for when there is no run to ask
	followers followers
	passed    passed
}

// A state is running, stopped with an error, or with neither, recovering. It is never changed.
type state struct {
	run        *run
	err        error
	first      bool // the first recovery has not ended
	since      time.Time
	superseded chan struct{}
}

func newTable(r *Registry, record catalog.Record) *Table {
	t := &Table{
		registry: r,
		record:   record,
		retry:    make(chan struct{}, 1),
		finished: make(chan struct{}),
		reloaded: make(chan struct{}, 1),
	}
	t.name.Store(&record.Name)
	t.logger = slog.New(namingHandler{r.Logger.Handler(), t})
	t.state.Store(&state{first: true, since: time.Now(), superseded: make(chan struct{})})
	ctx, cancel := context.WithCancelCause(context.Background())
	t.cancel = cancel
	go t.supervise(ctx)
	return t
}

func (t *Table) setState(run *run, err error) {
	close(t.state.Swap(&state{run: run, err: err, since: time.Now(), superseded: make(chan struct{})}).superseded)
}

func (t *Table) supervise(ctx context.Context) {
	defer close(t.finished)
	defer func() { t.setState(nil, context.Cause(ctx)) }()
	t.glanceAtBacklog(ctx)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		began := time.Now()
		run, err := t.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Minute {
			pause = 50 * time.Millisecond
		}
		again := time.After(pause)
		full := budget.DiskFull(err)
		switch err = t.explain(err); {
		case errors.Is(err, fault.Damaged), errors.Is(err, fault.NoTable):
			again = nil
			t.setState(nil, err)
		case full || (run == nil && pause > time.Second): // no quick recovery is in sight, so requests should hear why
			t.setState(nil, err)
		}
		if !errors.Is(err, fault.NoTable) {
			t.measures.Stops.Add(1)
			t.logger.Error("the table has stopped", "error", err)
		}
		select {
		case <-again:
		case <-t.retry:
			t.setState(nil, nil)
		case <-ctx.Done():
			return
		}
	}
}

// serve runs the table, across changes of its shape, until it fails. The run is nil if the last could not be opened.
func (t *Table) serve(ctx context.Context) (*run, error) {
	for legacies := []*writer.Legacy(nil); ; {
		r, err := t.open(ctx, legacies)
		if err != nil {
			return nil, err
		}
		t.setState(r, nil)
		err = r.serve()
		t.setState(nil, nil)
		if legacies = r.close(); !r.reshaped() {
			return r, err
		}
	}
}

// explain turns the cause of a stop into the answer that requests get.
func (t *Table) explain(cause error) error {
	switch {
	case errors.Is(cause, fault.NoTable):
		return cause
	case errors.Is(cause, journal.ErrLost):
		return fault.Damaged.New("%s is stopped: %w. Restore the log's folder and restart; or give up the changes that the lake lacks, with POST /api/v1/tables/%[1]s/reset-log",
			t.Name(), cause)
	case errors.Is(cause, fault.Damaged):
		return fmt.Errorf("%s is stopped: %w", t.Name(), cause)
	}
	// Not %w: the cause's kind, such as a conflict, says nothing about the request that hears of it.
	return fault.Unavailable.New("%s is stopped, and will be tried again: %s", t.Name(), cause.Error())
}

// stop ends the table for good. Later requests get cause.
func (t *Table) stop(cause error) {
	t.cancel(cause)
	<-t.finished
}

// settle waits a while for a recovery to end, and gives the state then.
func (t *Table) settle(ctx context.Context) *state {
	var timeout <-chan time.Time
	for {
		s := t.state.Load()
		if s.err != nil || (s.run != nil && s.run.ctx.Err() == nil) {
			return s
		}
		if timeout == nil {
			timeout = time.After(patience)
		}
		select {
		case <-s.superseded:
		case <-timeout:
			return &state{}
		case <-ctx.Done():
			return &state{}
		}
	}
}

// running gives the table's run. Its writers may be used only between enter and leave.
func (t *Table) running(ctx context.Context) (*run, error) {
	s := t.settle(ctx)
	if s.run == nil && s.err == nil {
		return nil, fault.Unavailable.New("%s is recovering: try again shortly", t.Name())
	}
	return s.run, s.err
}

// use calls do with a run whose writers stay open meanwhile. If do fails as the table is altered, it is called again.
func (t *Table) use(ctx context.Context, do func(*run) error) error {
	for {
		r, err := t.running(ctx)
		if err != nil {
			return err
		}
		if entered, err := r.within(do); entered && (err == nil || !r.reshaped()) {
			return err
		}
	}
}

func (r *run) within(do func(*run) error) (entered bool, _ error) {
	if !r.enter() {
		return false, nil
	}
	defer r.leave()
	return true, do(r)
}

// Name is the table's name.
func (t *Table) Name() ident.Name { return *t.name.Load() }

// UUID is the table's identity, which names its streams.
func (t *Table) UUID() uuid.UUID { return t.record.UUID }

// Schema gives the table's shape.
func (t *Table) Schema(ctx context.Context) (*row.Schema, error) {
	r, err := t.running(ctx)
	if err != nil {
		return nil, err
	}
	return r.schema, nil
}

// Flush returns once the lake holds every acknowledged write.
func (t *Table) Flush(ctx context.Context) error {
	return t.use(ctx, func(r *run) error { return errCommit(r.committer.Flush(r.ctx)) })
}

func errCommit(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.Unavailable.New("the rows are safe in the log, but not yet in the lake: %s", cause.Error())
}

// checkpoint flushes and writes the hot tier back, if the table is running.
func (t *Table) checkpoint(ctx context.Context) error {
	if t.state.Load().run == nil {
		return nil
	}
	return t.use(ctx, func(r *run) error {
		for _, w := range r.writers {
			w.WantCheckpoint()
		}
		return r.committer.Flush(r.ctx)
	})
}

// ResetLog starts a new log for a table whose own is damaged. Changes that the lake lacks are given up.
func (t *Table) ResetLog(ctx context.Context) error {
	t.resetting.Lock()
	defer t.resetting.Unlock()
	stopped := t.settle(ctx)
	if !errors.Is(stopped.err, journal.ErrLost) {
		return fault.Invalid.New("the log of %s is not damaged, so there is nothing to reset", t.Name())
	}
	if err := t.registry.Catalog.RestartLog(ctx, t.record); err != nil {
		return err
	}
	t.logger.Warn("the log was reset")
	t.retry <- struct{}{}
	<-stopped.superseded
	_, err := t.running(ctx)
	return err
}

// reloadSettings takes up the table's present properties and sort order.
func (t *Table) reloadSettings(ctx context.Context) error {
	t.reloading.Lock()
	defer t.reloading.Unlock()
	current, err := t.load(ctx)
	if err != nil {
		return err
	}
	settings, err := definition.ParseSettings(current.Metadata.Properties())
	if err != nil {
		return fault.Damaged.New("it may be of a newer release: %s", err.Error())
	}
	t.settings.Store(&settings)
	t.order.Store(new(current.Metadata.SortOrder()))
	signal(t.reloaded)
	return nil
}

func (t *Table) load(ctx context.Context) (*catalog.Table, error) {
	return t.registry.Catalog.LoadByUUID(ctx, t.record.UUID)
}

// signal notes on a channel with room for one that something has happened.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
