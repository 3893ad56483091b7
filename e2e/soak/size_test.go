package soak

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
)

var (
	keys    = flag.Int("keys", 0, "how many rows TestLargeTable loads; it is skipped without")
	hotDisk = flag.String("hot-disk", "40GiB", "its --hot-disk while Pebble is to hold every row")
)

const lookupRows = 1000 // keys a request

// A large is a table that does not fit in its server's memory.
type large struct {
	*Table
	t      *testing.T
	server *process
}

func TestLargeTable(t *testing.T) {
	if *keys == 0 {
		t.Skip("a soak: run it with -keys 100000000")
	}
	phase := cmp.Or(*duration, 30*time.Second)
	server := serve(t, cmp.Or(*memory, "2GiB"), "--log-disk", "2GiB", "--hot-disk", *hotDisk)
	l := large{t: t, server: server, Table: Connect(t, server.URL).Create(t, Shape{Name: "soak.large", Keys: *keys, Properties: map[string]string{
		"frazil.files.grace": "10s", "frazil.snapshots.keep": "10", "frazil.history.keep": "0",
	}})}

	l.measure("inserts", func() int {
		require.NoError(t, l.Fill(t.Context()))
		return l.Keys
	})
	server.logFolders()
	l.measure("lookups in Pebble", l.lookups(l.Keys, phase))
	// Only a longer run includes the moves from memory to Pebble, and the compactions that follow them.
	l.measure("updates in Pebble", l.flushed(l.updates(l.Keys, 3*phase)))
	server.logFolders()

	few := min(l.Keys, int(server.budgetMiB)*250) // whose rows take about a tenth of the hot tier's memory
	require.NoError(t, l.Renew(t.Context(), few))
	t.Logf("keys in memory: %d", few)
	l.measure("lookups in memory", l.lookups(few, phase))
	l.measure("updates in memory", l.flushed(l.updates(few, phase)))

	l.killUnderLoad(phase / 3)

	indexed := l.rebuild("rebuild")
	l.measure("lookups during the rebuild", l.lookups(l.Keys, phase/6))
	l.measure("updates during the rebuild", l.updates(l.Keys, phase/6))
	indexed()
	server.logFolders()

	l.rebuild("rebuild of positions only", "--hot-disk", "0")()
	l.measure("lookups in Parquet", l.lookups(l.Keys, phase))
	l.measure("updates in Parquet", l.flushed(l.updates(l.Keys, phase)))
	server.logFolders()

	began := time.Now()
	l.MustPassCheck(t)
	t.Logf("check: %.1f s", time.Since(began).Seconds())
	server.checkPeak()
	l.MustMatchModel(t) // check alone would not miss a write that all three had lost
}

func (l large) lookups(keys int, d time.Duration) func() int {
	return func() int { return Start(l.t, 0, Split(l.Lookups, keys, lookupRows)...).StopAfter(d) }
}

func (l large) updates(keys int, d time.Duration) func() int {
	return func() int { return Start(l.t, 0, Split(l.Updates, keys, BatchRows)...).StopAfter(d) }
}

// flushed makes the time of some writes count until the last of them is in a snapshot.
func (l large) flushed(write func() int) func() int {
	return func() int {
		rows := write()
		_, err := l.Flush(l.t.Context())
		require.NoError(l.t, err)
		return rows
	}
}

// measure logs the rate of some work, and the state in which it leaves the table.
func (l large) measure(what string, work func() (rows int)) {
	l.t.Helper()
	use, throttled, began := l.server.meter(), l.connection.Throttled.Load(), time.Now()
	rows := work()
	took, used := time.Since(began).Seconds(), use()
	s := describe(l.t, l.Table)
	l.t.Logf("%s: %.0f rows/s over %.1f s, %d × 429; %s; hot tier %d MiB in memory, %d on disk, %d rows unindexed; %d data and %d delete files",
		what, float64(rows)/took, took, l.connection.Throttled.Load()-throttled, used,
		s.HotMemoryBytes>>20, s.HotDiskBytes>>20, s.UnindexedRows, s.DataFiles, s.DeleteFiles)
}

// killUnderLoad keeps the clients writing through the recovery, so their requests in flight must apply exactly once.
func (l large) killUnderLoad(after time.Duration) {
	lane := func(n int) Lane { return Lane{Index: n, Of: 3, End: l.Keys} }
	load := Start(l.t, 0, l.Updates(lane(0), BatchRows), l.Updates(lane(1), BatchRows))
	load.wait(after)
	l.server.checkPeak()
	l.server.Kill()
	l.restart("kill -9", lane(2))()
	load.Stop()
}

// rebuild restarts a flushed table without its hot tier, as restart does.
func (l large) rebuild(what string, flags ...string) (indexed func()) {
	_, err := l.Flush(l.t.Context())
	require.NoError(l.t, err)
	l.server.checkPeak()
	l.server.Kill()
	require.NoError(l.t, os.RemoveAll(filepath.Join(l.server.Data, "hot")))
	return l.restart(what, Lane{Of: 1, End: l.Keys}, flags...)
}

// restart returns once a lookup and then a write, each of one key in a lane, have been answered. The function that
// it gives waits until nothing is unindexed. All times count from the start of the process.
func (l large) restart(what string, lane Lane, flags ...string) (indexed func()) {
	began := time.Now()
	l.server.Restart(flags...)
	answer := func(step Step) float64 {
		_, err := step(l.t.Context())
		require.NoError(l.t, err)
		return time.Since(began).Seconds()
	}
	l.t.Logf("%s: first lookup after %.2f s", what, answer(l.Lookups(lane, 1)))
	l.t.Logf("%s: first write after %.2f s", what, answer(l.Updates(lane, 1)))

	var took time.Duration
	done := make(chan error, 1)
	go func() {
		err := l.awaitIndex(l.t.Context())
		took = time.Since(began)
		done <- err
	}()
	return func() {
		require.NoError(l.t, <-done, what)
		l.t.Logf("%s: nothing unindexed after %.1f s", what, took.Seconds())
	}
}

func (l large) awaitIndex(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	for ; ; time.Sleep(100 * time.Millisecond) {
		switch d, err := l.Describe(ctx); {
		case err != nil:
			return err
		case d.State == api.StateStopped:
			return errors.New(d.Error)
		case d.State == api.StateRunning && d.Statistics.UnindexedRows == 0:
			return nil
		}
	}
}
