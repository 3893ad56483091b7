// Package table runs streaming tables: it routes writes and lookups to their buckets, and keeps each table's writers
// and committer alive. It is the only door to writers.
package table

import (
	"context"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/locks"
	"github.com/frazildb/frazil/internal/measure"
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
	Lake      lake.Shared
	Journal   *journal.Journal
	NATSURL   string
	Node      string // this process's id
	Hot       *hottier.Store
	Writes    *budget.Pool
	Pacer     *budget.Pacer
	Indexing  budget.Slots // for files that a rebuild or expiry reads
	Rewriting budget.Slots // for tables that compact
	Disk      budget.Disk
	LogDisk   int64 // for all logs together
	Limits    Limits
	Logger    *slog.Logger
}

// A Registry is the catalog's tables, with the streaming ones running. Tables are created, changed and dropped through it.
type Registry struct {
	Parts
	Latencies measure.Latencies // of all tables, dropped ones too

	recovering   budget.Slots // for buckets
	stopTrimming func()

	naming     locks.Set // by name: held to create, rename or drop
	hurried    atomic.Bool
	hadPlenty  atomic.Pointer[time.Time] // of disk
	lookupRoom sync.Pool                 // of *lookupRoom

	mu        sync.RWMutex
	tables    map[string]*Table
	uncleared []catalog.Remains // for the next drop to try again
}

// Open starts every streaming table. They recover in the background.
func Open(ctx context.Context, parts Parts) (*Registry, error) {
	r := &Registry{Parts: parts, recovering: budget.NewSlots(runtime.GOMAXPROCS(0)), tables: make(map[string]*Table)}
	r.lookupRoom.New = newLookupRoom
	records, err := r.Catalog.Streaming()
	if err != nil {
		return nil, err
	}
	if r.uncleared, err = r.Catalog.Remains(); err != nil {
		return nil, err
	}
	r.clearEarlier(ctx)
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

// runs gives the tables that are running, in no order.
func (r *Registry) runs() (runs []*run) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, t := range r.tables {
		if run := t.state.Load().run; run != nil {
			runs = append(runs, run)
		}
	}
	return runs
}

// meanLeased is the memory that a commit would give back, on average over the tables that hold any and can commit.
func (r *Registry) meanLeased() int64 {
	var bytes, holders int64
	for _, run := range r.runs() {
		if own := run.leased(); own > 0 && run.committer.Status().Err == nil {
			bytes, holders = bytes+own, holders+1
		}
	}
	return bytes / max(1, holders)
}

// Ready reports whether every table has finished its first recovery, well or badly.
func (r *Registry) Ready() bool {
	return !slices.ContainsFunc(r.Tables(), func(t *Table) bool { return t.state.Load().first })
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
