// Package table runs streaming tables: it routes writes and lookups to their buckets, and keeps each table's writers
// and committer alive. It is the only door to writers.
package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/feed"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/sweep"
	"github.com/frazildb/frazil/internal/warehouse"
)

// Limits bound what users send.
type Limits struct {
	definition.Limits
	RequestBytes int64 // after decompression
	KeyBytes     int64
}

// Parts is what all tables share.
type Parts struct {
	Catalog   *catalog.Catalog
	Warehouse warehouse.Store
	Journal   *journal.Journal
	NATSURL   string
	Hot       *hottier.Store
	Writes    *budget.Pool
	Disk      budget.Disk
	LogDisk   int64 // for all logs together
	Limits    Limits
	Logger    *slog.Logger
}

// A Registry is the catalog's tables, with the streaming ones running. Tables are created, changed and dropped through it.
type Registry struct {
	Parts
	recovering   chan struct{} // bounds how many buckets recover at once
	rewriting    chan struct{} // bounds how many tables compact at once
	stopTrimming func()

	naming  sync.Mutex // held to create or drop
	hurried atomic.Bool

	mu     sync.RWMutex
	tables map[string]*Table
}

// Open starts every streaming table. They recover in the background.
func Open(ctx context.Context, parts Parts) (*Registry, error) {
	r := &Registry{Parts: parts, recovering: make(chan struct{}, runtime.GOMAXPROCS(0)), tables: make(map[string]*Table)}
	r.rewriting = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	records, err := r.Catalog.Streaming()
	if err != nil {
		return nil, err
	}
	if err := r.clearRemains(ctx); err != nil {
		r.Logger.Warn("what a dropped table left could not be cleared away", "error", err)
	}
	for _, record := range records {
		r.start(record)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var trimming sync.WaitGroup
	trimming.Go(func() { r.trimLogs(ctx) })
	r.stopTrimming = func() {
		cancel()
		trimming.Wait()
	}
	return r, nil
}

func (r *Registry) start(record catalog.Record) *Table {
	t := newTable(r, record)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tables[record.Name.String()] = t
	return t
}

func (r *Registry) find(name ident.Name) *Table {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.tables[name.String()]
}

// Table finds a streaming table.
func (r *Registry) Table(name ident.Name) (*Table, error) {
	if t := r.find(name); t != nil {
		return t, nil
	}
	if record, err := r.Catalog.Record(name); err == nil && record.Log == nil {
		return nil, fault.Invalid.New("%s is a plain Iceberg table, which only engines read and write", name)
	}
	return nil, fault.NoTable.New("the table %s does not exist", name)
}

// Tables lists the streaming tables by name.
func (r *Registry) Tables() (tables []*Table) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(r.tables)) {
		tables = append(tables, r.tables[name])
	}
	return tables
}

// Ready reports whether every table has finished its first recovery, well or badly.
func (r *Registry) Ready() bool {
	return !slices.ContainsFunc(r.Tables(), func(t *Table) bool { return t.state.Load().first })
}

// Create creates a table, which is a streaming one if its properties say so.
func (r *Registry) Create(ctx context.Context, name ident.Name, p catalog.Proposal) (_ *catalog.Table, err error) {
	streaming := definition.IsStreaming(p.Properties)
	if streaming {
		if p, err = definition.Complete(p, r.Limits.Limits); err != nil {
			return nil, err
		}
	}
	metadata, err := r.Catalog.Stage(name, p)
	if err != nil {
		return nil, err
	}
	var log *catalog.Log
	if streaming {
		settings, _, err := definition.Compile(metadata)
		if err != nil {
			return nil, err
		}
		if err := r.checkEmpty(ctx, metadata.Location()); err != nil {
			return nil, err
		}
		log = catalog.NewLog(settings.Buckets)
	}
	return r.create(ctx, name, metadata, log)
}

// checkEmpty refuses a location with files, such as a dropped table's, which a streaming table would sweep away.
func (r *Registry) checkEmpty(ctx context.Context, location string) error {
	found, err := sweep.List(ctx, r.Warehouse, location)
	if err == nil && len(found) > 0 {
		return fault.Invalid.New("the location %s holds files, and a streaming table deletes those that it does not name: choose an empty one", location)
	}
	return err
}

func (r *Registry) create(ctx context.Context, name ident.Name, metadata icetable.Metadata, log *catalog.Log) (*catalog.Table, error) {
	r.naming.Lock()
	defer r.naming.Unlock()
	created, err := r.Catalog.Create(ctx, name, metadata, log)
	if err != nil || log == nil {
		return created, err
	}
	r.start(created.Record).settle(ctx) // so that its stream exists when the caller hears of it
	return created, nil
}

// Stage prepares a plain table that a later commit creates.
func (r *Registry) Stage(name ident.Name, p catalog.Proposal) (icetable.Metadata, error) {
	if definition.IsStreaming(p.Properties) {
		return nil, definition.ErrPlain(name.String())
	}
	return r.Catalog.Stage(name, p)
}

// Commit applies an engine's commit.
func (r *Registry) Commit(ctx context.Context, name ident.Name, commit catalog.Commit) (*catalog.Table, error) {
	if commit.Creates() {
		return r.commitCreate(ctx, name, commit)
	}
	t := r.find(name)
	if t != nil {
		if err := definition.CheckUpdates(commit.Updates, t.record); err != nil {
			return nil, err
		}
	}
	committed, err := r.Catalog.Commit(ctx, name, commit, func(before *catalog.Table, after icetable.Metadata) error {
		if before.Log != nil { // it may have been created since the look above
			if err := definition.CheckUpdates(commit.Updates, before.Record); err != nil {
				return err
			}
		}
		return definition.CheckCommit(before, after)
	})
	if err == nil && t != nil {
		err = t.reloadSettings(ctx)
	}
	return committed, err
}

func (r *Registry) commitCreate(ctx context.Context, name ident.Name, commit catalog.Commit) (*catalog.Table, error) {
	metadata, err := commit.FirstMetadata()
	if err != nil {
		return nil, err
	}
	if definition.IsStreaming(metadata.Properties()) {
		return nil, definition.ErrPlain(name.String())
	}
	created, err := r.create(ctx, name, metadata, nil)
	if errors.Is(err, fault.Exists) {
		return nil, fault.Conflict.New("Requirement failed: table already exists: %s", name)
	}
	return created, err
}

// Drop removes a table and its log. Its files stay unless purge is set.
func (r *Registry) Drop(ctx context.Context, name ident.Name, purge bool) error {
	r.naming.Lock()
	defer r.naming.Unlock()
	t := r.find(name)
	if t != nil && !purge && t.state.Load().run != nil {
		if err := t.Flush(ctx); err != nil {
			return fmt.Errorf("the files that stay would lack the latest rows, so try again, or purge them: %w", err)
		}
	}
	if err := r.Catalog.Drop(name, purge); err != nil {
		return err
	}
	if t != nil {
		r.mu.Lock()
		delete(r.tables, name.String())
		r.mu.Unlock()
		t.stop(fault.NoTable.New("the table %s was dropped", name))
	}
	return r.clearRemains(context.WithoutCancel(ctx))
}

func (r *Registry) clearRemains(ctx context.Context) error {
	all, err := r.Catalog.Remains()
	for _, remains := range all {
		var failed error
		if remains.Streaming {
			failed = errors.Join(r.Journal.Delete(ctx, remains.UUID), feed.Delete(ctx, r.Journal.JetStream(), remains.UUID), r.Hot.Drop(ctx, remains.UUID))
		}
		if failed == nil && remains.Purge != "" {
			failed = r.Warehouse.RemoveAll(ctx, remains.Purge)
		}
		if failed == nil {
			failed = r.Catalog.Cleared(remains)
		}
		err = errors.Join(err, failed)
	}
	return err
}

// Hurry has every table commit soon whatever its interval, so that requests that wait for the lake end.
func (r *Registry) Hurry() { r.hurried.Store(true) }

// Close commits what is pending, checkpoints the hot tier, and stops every table. No request may be running.
func (r *Registry) Close(ctx context.Context) {
	r.stopTrimming()
	var closing sync.WaitGroup
	for _, t := range r.Tables() {
		closing.Go(func() {
			if err := t.checkpoint(ctx); err != nil {
				t.logger.Warn("the last rows were not committed; they are safe in the log", "error", err)
			}
			t.stop(fault.Unavailable.New("the server is stopping"))
		})
	}
	closing.Wait()
}
