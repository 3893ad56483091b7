package measure

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestQuantilesOfAnInterval(t *testing.T) {
	var h Histogram
	require.Zero(t, h.Read().Quantile(0.99))
	h.Observe(time.Hour)
	earlier := h.Read()
	require.Equal(t, 30.0, earlier.Quantile(0.5))
	for range 98 {
		h.Observe(time.Millisecond) // a bound belongs to the bucket below it
	}
	h.Observe(400 * time.Millisecond)
	h.Observe(400 * time.Millisecond)
	since := h.Read().Since(earlier)
	require.Equal(t, 898*time.Millisecond, since.Sum)
	require.InDelta(t, 0.00075, since.Quantile(0.49), 1e-9)
	require.InDelta(t, 0.375, since.Quantile(0.99), 1e-9)
}

func TestBacklogGoesByTheOldestBucket(t *testing.T) {
	var b Backlog
	start := time.Now()
	at := func(seconds time.Duration) time.Time { return start.Add(seconds * time.Second) }
	b.Add(at(0), []uint64{1, 2})
	b.Add(at(1), []uint64{4, 0})
	b.Add(at(2), []uint64{3, 5}) // answered late in the first bucket
	for _, step := range []struct {
		offsets []uint64
		age     time.Duration
	}{{[]uint64{0, 0}, 10}, {[]uint64{1, 0}, 10}, {[]uint64{1, 2}, 9}, {[]uint64{4, 2}, 8}, {[]uint64{4, 5}, 0}} {
		b.Settle(func(bucket int) uint64 { return step.offsets[bucket] })
		require.Equal(t, step.age*time.Second, b.Age(at(10)), step.offsets)
	}
}

func TestBacklogStaysSmallThroughADay(t *testing.T) {
	var b Backlog
	start, last := time.Now(), uint64(24*time.Hour/(100*time.Millisecond))
	for n := range last {
		b.Add(start.Add(time.Duration(n)*100*time.Millisecond), []uint64{n + 1})
	}
	require.Less(t, len(b.buckets[0]), 1000)
	b.Settle(func(int) uint64 { return last / 2 })
	age := b.Age(start.Add(24 * time.Hour))
	require.GreaterOrEqual(t, age, 12*time.Hour)
	require.Less(t, age, 12*time.Hour+24*time.Hour/50)
}
