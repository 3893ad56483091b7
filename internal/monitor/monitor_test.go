package monitor_test

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/auth"
	"github.com/frazildb/frazil/internal/monitor"
	"github.com/frazildb/frazil/internal/server"
	"github.com/frazildb/frazil/internal/testkit"
	"github.com/frazildb/frazil/internal/warehouse"
)

// watch gives a monitor of some tables that takes no sample by itself, and a caller who may read them all.
func watch(t testing.TB, tables int) (*monitor.Monitor, auth.Caller) {
	s := testkit.Start(t, func(c *server.Config) { c.SampleEvery, c.Logger = time.Hour, slog.New(slog.DiscardHandler) })
	for i := range tables {
		s.Create(fmt.Sprintf(`{"name": "a.t%d", "primary_key": ["id"], "buckets": 1, "columns": [{"name": "id", "type": "long"}]}`, i)).Commit(`{"id": 1}`)
	}
	m := monitor.Start(monitor.Config{Tables: s.Tables, Warehouse: &warehouse.Traffic{}, SampleEvery: time.Hour})
	t.Cleanup(m.Close)
	authority, err := auth.Open(auth.Config{}, s.Tables.Catalog)
	require.NoError(t, err)
	caller, err := authority.Authenticate(t.Context(), "")
	require.NoError(t, err)
	return m, caller
}

func TestHistoryKeepsTheLatestSamples(t *testing.T) {
	m, caller := watch(t, 1)
	sample := m.Sampler()
	for range 300 {
		sample()
	}
	history := m.Status(caller, time.Time{}).History
	require.Len(t, history, 300)
	require.Positive(t, history[0].RowsPerSecond)
	sample()
	history = m.Status(caller, time.Time{}).History
	require.Len(t, history, 300)
	require.Zero(t, history[0].RowsPerSecond)
}

func BenchmarkWith500Tables(b *testing.B) {
	m, caller := watch(b, 500)
	for _, work := range []struct {
		name string
		do   func()
	}{
		{"sample", m.Sampler()},
		{"survey", func() { m.Survey(b.Context()) }},
		{"status", func() { m.Status(caller, time.Time{}) }},
		{"scrape", func() { m.Metrics().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/metrics", nil)) }},
	} {
		b.Run(work.name, func(b *testing.B) { testkit.BenchmarkCPU(b, 1, work.do) })
	}
}
