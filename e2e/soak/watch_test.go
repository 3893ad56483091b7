package soak

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
)

func describe(t *testing.T, table *Table) api.Statistics {
	t.Helper()
	d, err := table.Describe(t.Context())
	require.NoError(t, err)
	return d.Statistics
}

// A watch samples the commits of some tables.
type watch struct {
	histories []*history
	load      *Load
}

// A history is what has been seen of one table.
type history struct {
	table            *Table
	latest           api.Statistics
	intervals, times []float64
	mostFiles        int64
}

// startWatch asks about each table apart, since a busy server is too slow to describe them all between two commits.
func startWatch(t *testing.T, tables ...*Table) *watch {
	const samplesPerSecond = 2
	w := &watch{}
	var steps []Step
	for _, table := range tables {
		h := &history{table: table, latest: describe(t, table)}
		w.histories = append(w.histories, h)
		steps = append(steps, func(ctx context.Context) (int, error) { return 1, h.sample(ctx) })
	}
	w.load = Start(t, float64(samplesPerSecond*len(tables)), steps...)
	return w
}

func (h *history) sample(ctx context.Context) error {
	d, err := h.table.Describe(ctx)
	if err != nil {
		return err
	}
	s := d.Statistics
	if s.CommitSeconds != h.latest.CommitSeconds { // the snapshot would not tell, as upkeep makes those too
		if h.times = append(h.times, s.CommitSeconds); len(h.times) > 1 { // the first interval reaches back to before the load
			h.intervals = append(h.intervals, s.CommitIntervalSeconds)
		}
	}
	h.latest, h.mostFiles = s, max(h.mostFiles, s.DataFiles+s.DeleteFiles)
	return nil
}

// stop ends the watch, and describes what it saw.
func (w *watch) stop(t *testing.T) string {
	w.load.Stop()
	var intervals, times []float64
	var data, deletes, most int64
	for _, h := range w.histories {
		require.NoError(t, h.sample(t.Context()))
		intervals, times = append(intervals, h.intervals...), append(times, h.times...)
		data, deletes, most = data+h.latest.DataFiles, deletes+h.latest.DeleteFiles, max(most, h.mostFiles)
	}
	spread := func(seconds []float64) string {
		return fmt.Sprintf("median %.2f s, max %.2f s", Median(seconds), slices.Max(append(seconds, 0)))
	}
	return fmt.Sprintf("commit interval %s (%d samples); a commit takes %s; %d data and %d delete files at the end, at most %d in a table",
		spread(intervals), len(intervals), spread(times), data, deletes, most)
}
