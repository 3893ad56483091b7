package monitor

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/frazildb/frazil/api"
)

const (
	keptSamples = 300 // of 44 bytes for each busy table
	// A table's rate is the mean of so many, since a client that writes about once a second misses some samples.
	smoothedSamples = 5
)

// An activity is one table's part of a sample, or several tables'. Rates are by the second, and times in seconds.
type activity struct{ rows, bytes, lookups, freshness, lookupP50, lookupP99, ackP99 float32 }

// add sums rates, and keeps the worse of times.
func (a *activity) add(b activity) {
	a.rows, a.bytes, a.lookups, a.freshness = a.rows+b.rows, a.bytes+b.bytes, a.lookups+b.lookups, max(a.freshness, b.freshness)
	a.lookupP50, a.lookupP99, a.ackP99 = max(a.lookupP50, b.lookupP50), max(a.lookupP99, b.lookupP99), max(a.ackP99, b.ackP99)
}

type tableActivity struct {
	id uuid.UUID
	activity
}

// A sample keeps each busy table's part, so that a caller's history can be made of only the tables that it may read.
type sample struct {
	time         time.Time
	memory, disk int64
	cores        float64
	all          activity
	tables       []tableActivity
}

func (s *sample) public(a activity) api.Sample {
	return api.Sample{
		Time: s.time, MemoryBytes: s.memory, DiskUsedBytes: s.disk,
		RowsPerSecond: short(a.rows), BytesPerSecond: short(a.bytes), FreshnessSeconds: short(a.freshness), LookupsPerSecond: short(a.lookups),
		LookupP50Seconds: short(a.lookupP50), LookupP99Seconds: short(a.lookupP99), AckP99Seconds: short(a.ackP99),
	}
}

// short drops the digits that widening would make up.
func short(x float32) float64 { return math.Round(float64(x)*1e6) / 1e6 }

type history struct {
	mu      sync.Mutex
	samples []*sample // oldest first; only ever appended to, and cut at its start
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(0, len(h.samples)+1-keptSamples):], &s)
}

func (h *history) latest(n int) []*sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.samples[max(0, len(h.samples)-n):])
}

func (h *history) public(since time.Time, part func(*sample) activity) []api.Sample {
	samples := []api.Sample{}
	for _, s := range h.latest(keptSamples) {
		if s.time.After(since) {
			samples = append(samples, s.public(part(s)))
		}
	}
	return samples
}

func (h *history) ofAll(since time.Time) []api.Sample {
	return h.public(since, func(s *sample) activity { return s.all })
}

// of gives the history of some tables. Quantiles do not add up, so its latencies are the worst table's.
func (h *history) of(tables []sighting, since time.Time) []api.Sample {
	wanted := make(map[uuid.UUID]bool, len(tables))
	for _, t := range tables {
		wanted[t.id] = true
	}
	return h.public(since, func(s *sample) (sum activity) {
		for _, t := range s.tables {
			if wanted[t.id] {
				sum.add(t.activity)
			}
		}
		return sum
	})
}

func (h *history) rowRates() map[uuid.UUID]float64 {
	rates, samples := make(map[uuid.UUID]float64), h.latest(smoothedSamples)
	for _, s := range samples {
		for _, t := range s.tables {
			rates[t.id] += float64(t.rows) / float64(len(samples))
		}
	}
	return rates
}

func (h *history) cores() float64 {
	if last := h.latest(1); len(last) > 0 {
		return last[0].cores
	}
	return 0
}
