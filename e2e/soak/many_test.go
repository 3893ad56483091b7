package soak

import (
	"cmp"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

var (
	tables     = flag.Int("tables", 0, "how many tables TestManyTables makes, of which a tenth are busy; it is skipped without")
	idle       = flag.Duration("idle", 6*time.Minute, "how long it leaves the server alone before it measures its idle cost")
	partitions = flag.Int("partitions", 0, "how many partition values TestManyPartitions has; it is skipped without")
	rate       = flag.Float64("rate", 0, "the most rows a second that these two update (default as many as the server takes)")
)

func TestManyTables(t *testing.T) {
	const quietKeys, busyKeys, requestRows = 1000, 20_000, 1000
	if *tables == 0 {
		t.Skip("a soak: run it with -tables 500")
	}
	server := serve(t, cmp.Or(*memory, "1GiB"))
	c, use, began := Connect(t, server.URL), server.meter(), time.Now()
	var all, busy []*Table
	var steps []Step
	for n := range *tables {
		shape := Shape{Name: fmt.Sprint("soak.t", n), Keys: quietKeys}
		if n%10 == 0 {
			shape.Keys = busyKeys
		}
		table := c.Create(t, shape)
		require.NoError(t, table.Fill(t.Context()))
		if all = append(all, table); shape.Keys == busyKeys {
			busy, steps = append(busy, table), append(steps, table.Updates(Lane{Of: 1, End: busyKeys}, requestRows))
		}
	}
	t.Logf("%d tables created and filled in %.1f s; %s", len(all), time.Since(began).Seconds(), use())

	watch := startWatch(t, busy...)
	update(t, server, cmp.Or(*duration, time.Minute), busy, steps)
	t.Logf("%d busy tables: %s", len(busy), watch.stop(t))
	server.logFolders()

	time.Sleep(*idle)
	use = server.meter()
	time.Sleep(min(*idle, 30*time.Second))
	t.Logf("idle after %s: %s", *idle, use())
	verify(t, server, all...)
}

func TestManyPartitions(t *testing.T) {
	const keysPerValue, smallKeys, smallRows, smallRate = 400, 10_000, 100, 1000
	if *partitions == 0 {
		t.Skip("a soak: run it with -partitions 1000")
	}
	server := serve(t, cmp.Or(*memory, "1GiB"))
	c := Connect(t, server.URL)
	wide := c.Create(t, Shape{Name: "soak.wide", Keys: keysPerValue * *partitions, Partitions: *partitions})
	// It has a connection of its own so that its refusals are counted apart.
	small := Connect(t, server.URL).Create(t, Shape{Name: "soak.small", Keys: smallKeys})
	require.NoError(t, small.Fill(t.Context()))
	use, began := server.meter(), time.Now()
	require.NoError(t, wide.Fill(t.Context()))
	t.Logf("inserts: %.0f rows/s over %.1f s; %s", perSecond(wide.Keys, began), time.Since(began).Seconds(), use())

	wideWatch, smallWatch, began := startWatch(t, wide), startWatch(t, small), time.Now()
	beside := Start(t, smallRate, small.Updates(Lane{Of: 1, End: smallKeys}, smallRows))
	update(t, server, cmp.Or(*duration, 2*time.Minute), []*Table{wide}, Split(wide.Updates, wide.Keys, BatchRows))
	t.Logf("updates of the small table: %.0f rows/s of %d offered, %d × 429", perSecond(beside.Stop(), began), smallRate, small.connection.Throttled.Load())
	t.Logf("%d partition values: %s", *partitions, wideWatch.stop(t))
	t.Logf("the small table: %s", smallWatch.stop(t))
	server.logFolders()
	verify(t, server, wide, small)
}

// update runs a load on tables of one connection. Its time counts until the last row is in a snapshot.
func update(t *testing.T, server *process, d time.Duration, tables []*Table, steps []Step) {
	t.Helper()
	throttled := &tables[0].connection.Throttled
	use, before, began := server.meter(), throttled.Load(), time.Now()
	rows := Start(t, *rate, steps...).StopAfter(d)
	var flushes errgroup.Group
	for _, table := range tables {
		flushes.Go(func() error {
			_, err := table.Flush(t.Context())
			return err
		})
	}
	require.NoError(t, flushes.Wait())
	t.Logf("updates: %.0f rows/s over %.1f s, %d × 429; %s", perSecond(rows, began), time.Since(began).Seconds(), throttled.Load()-before, use())
}

func verify(t *testing.T, server *process, tables ...*Table) {
	t.Helper()
	began := time.Now()
	for _, table := range tables {
		table.MustPassCheck(t)
		table.MustMatchModel(t)
	}
	t.Logf("%d tables are exact, which took %.1f s to see", len(tables), time.Since(began).Seconds())
	server.checkPeak()
}
