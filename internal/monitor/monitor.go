// Package monitor tells an operator how the server stands: as a status with its recent history and what needs
// attention, and as Prometheus' metrics.
//
// Answers come from memory, so they are quick with many tables, and still come when NATS or the warehouse hangs.
// One goroutine samples the counters, and another surveys what only NATS knows.
package monitor

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/auth"
	"github.com/frazildb/frazil/internal/table"
	"github.com/frazildb/frazil/internal/warehouse"
)

// samplesPerSurvey is how much rarer surveys are, since NATS describes every stream for one.
const samplesPerSurvey = 3

// Config is what a monitor watches.
type Config struct {
	Tables      *table.Registry
	Warehouse   *warehouse.Traffic
	URL         string
	Memory      int64 // the process's limit
	Buffers     int64 // the limit of Tables.Writes
	SampleEvery time.Duration
}

// A Monitor is safe for concurrent use.
type Monitor struct {
	Config
	version  string
	started  time.Time
	history  history
	survey   atomic.Pointer[survey]
	exporter exporter

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start begins to take samples.
func Start(config Config) *Monitor {
	m := &Monitor{Config: config, version: "unknown", started: time.Now().UTC()}
	if build, known := debug.ReadBuildInfo(); known && build.Main.Version != "" {
		m.version = build.Main.Version
	}
	m.survey.Store(&survey{})
	m.exporter = newExporter(m)
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	samples := newSampler(m)
	m.running.Go(func() { repeat(ctx, m.SampleEvery, samples.take) })
	m.running.Go(func() { repeat(ctx, samplesPerSurvey*m.SampleEvery, func() { m.takeSurvey(ctx) }) })
	return m
}

func repeat(ctx context.Context, every time.Duration, do func()) {
	ticks := time.NewTicker(every)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}

// Close stops the monitor.
func (m *Monitor) Close() {
	m.stop()
	m.running.Wait()
}

// Status tells a caller of the tables that it may read, with the samples that are later than since.
func (m *Monitor) Status(caller auth.Caller, since time.Time) api.Status {
	status := api.Status{
		Time: time.Now().UTC(), Version: m.version, Principal: api.Caller{Name: caller.Name, Admin: caller.May(auth.Admin, auth.Catalog())},
		Resources: m.resources(), Tables: []api.TableStatus{},
	}
	tables, rates := m.look(caller), m.history.rowRates()
	for _, t := range tables {
		status.Tables = append(status.Tables, api.TableStatus{
			Name: t.name, State: t.State, Rows: t.Rows, Bytes: t.Bytes, RowsPerSecond: rates[t.id], FreshnessSeconds: t.Freshness.Seconds(),
			CommitIntervalSeconds: t.CommitInterval.Seconds(), CompactionDebtFiles: t.CompactionDebt, ConsumerLagMessages: t.lag,
		})
	}
	status.Attention = m.attention(status.Resources, tables)
	if caller.May(auth.Read, auth.Catalog()) {
		status.History = m.history.ofAll(since)
	} else {
		status.History = m.history.of(tables, since)
	}
	return status
}

// Describe tells a caller of this node.
func (m *Monitor) Describe(caller auth.Caller) api.Node {
	node := api.Node{
		ID: m.Tables.Node, URL: m.URL, Role: api.RoleAll, Active: true, State: api.NodeRunning, Version: m.version, Started: m.started, Resources: m.resources(),
	}
	if !m.Tables.Ready() {
		node.State = api.NodeRecovering
	}
	for _, t := range m.look(caller) {
		node.Buckets += t.Buckets
	}
	return node
}
