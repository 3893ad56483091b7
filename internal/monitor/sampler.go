package monitor

import (
	"time"

	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/measure"
)

// A sampler turns counters into rates. One goroutine uses it.
type sampler struct {
	monitor *Monitor
	time    time.Time
	cpu     time.Duration
	all     reading
	tables  map[uuid.UUID]reading
}

// A reading is the counters at one moment.
type reading struct {
	rows, bytes   int64
	acks, lookups measure.Distribution
}

func newSampler(m *Monitor) *sampler { return &sampler{monitor: m, time: time.Now(), cpu: cpuTime()} }

func (s *sampler) take() {
	m, now, cpu := s.monitor, time.Now(), cpuTime()
	seconds, resources := now.Sub(s.time).Seconds(), m.resources()
	next := sample{
		time:   now.UTC().Truncate(time.Millisecond), // which survives a trip through JavaScript, and comes back as since
		memory: resources.MemoryBytes, disk: resources.DiskUsedBytes, cores: (cpu - s.cpu).Seconds() / seconds,
	}
	readings := make(map[uuid.UUID]reading, len(s.tables))
	for _, t := range m.Tables.Tables() {
		counters := t.Measures()
		read := reading{counters.Rows.Load(), counters.Bytes.Load(), counters.Ack.Read(), counters.Lookup.Read()}
		own := read.since(s.tables[t.UUID()], seconds)
		if own.freshness = float32(t.Health().Freshness.Seconds()); own != (activity{}) {
			next.tables = append(next.tables, tableActivity{t.UUID(), own})
			next.all.add(own)
		}
		readings[t.UUID()] = read
	}
	all := reading{acks: m.Tables.Latencies.Ack.Read(), lookups: m.Tables.Latencies.Lookup.Read()}
	exact := all.since(s.all, seconds)
	next.all.lookupP50, next.all.lookupP99, next.all.ackP99 = exact.lookupP50, exact.lookupP99, exact.ackP99
	s.time, s.cpu, s.all, s.tables = now, cpu, all, readings
	m.history.add(next)
}

func (r reading) since(earlier reading, seconds float64) activity {
	lookups := r.lookups.Since(earlier.lookups)
	return activity{
		rows: float32(float64(r.rows-earlier.rows) / seconds), bytes: float32(float64(r.bytes-earlier.bytes) / seconds),
		lookups:   float32(float64(lookups.Count) / seconds),
		lookupP50: float32(lookups.Quantile(0.5)), lookupP99: float32(lookups.Quantile(0.99)), ackP99: float32(r.acks.Since(earlier.acks).Quantile(0.99)),
	}
}
