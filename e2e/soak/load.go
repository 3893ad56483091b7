package soak

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// A Step is one request of a client. It gives the number of rows that it wrote or read.
type Step func(context.Context) (rows int, _ error)

// Split gives a Step for each of the Clients, which share the keys below end and handle a number of rows at a time.
func Split(step func(Lane, int) Step, end, rows int) (steps []Step) {
	for n := range Clients {
		steps = append(steps, step(Lane{Index: n, Of: Clients, End: end}, rows))
	}
	return steps
}

// A Load repeats steps, each in a goroutine of its own.
type Load struct {
	t     testing.TB
	group *errgroup.Group
	ended context.Context
	end   context.CancelFunc
	rows  atomic.Int64
}

// Start begins a load of at most rate rows a second, or with 0 of as many as the server takes.
func Start(t testing.TB, rate float64, steps ...Step) *Load {
	group, ctx := errgroup.WithContext(t.Context())
	l := &Load{t: t, group: group}
	l.ended, l.end = context.WithCancel(ctx)
	for _, step := range steps {
		group.Go(func() error {
			for due := time.Now(); l.ended.Err() == nil; {
				rows, err := step(ctx) // which Stop does not interrupt, or the model would not know its outcome
				if err != nil {
					return err
				}
				if l.rows.Add(int64(rows)); rate > 0 {
					due = due.Add(time.Duration(float64(rows*len(steps)) / rate * float64(time.Second)))
					l.wait(time.Until(due))
				}
			}
			return nil
		})
	}
	return l
}

// StopAfter lets the load run for a time, and then stops it.
func (l *Load) StopAfter(d time.Duration) (rows int) {
	l.t.Helper()
	l.wait(d)
	return l.Stop()
}

// Stop waits for the requests in flight, fails the test if any step has failed, and gives the number of rows.
func (l *Load) Stop() (rows int) {
	l.t.Helper()
	l.end()
	require.NoError(l.t, l.group.Wait())
	return int(l.rows.Load())
}

func (l *Load) wait(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ended.Done():
	}
}

// Median gives the middle one of some values, or 0 of none.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
