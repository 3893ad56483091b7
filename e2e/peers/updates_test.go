package peers

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/client"
)

// A server is Frazil or PostgreSQL, with a loaded table.
type server interface {
	Pid() int
	// rowWriter gives a client that upserts one row at a time.
	rowWriter(context.Context, *testing.T) func(change) error
	// reader gives a client that looks up distinct keys.
	reader(context.Context, *testing.T) lookup
	// finish does what is left to do for the acknowledged writes.
	finish(context.Context) error
	digest(context.Context, *testing.T) digest
}

// A lookup fetches rows. With verify it decodes them too, and fails unless they are the wanted ones.
type lookup func(wanted []change, verify bool) error

// measureWrites counts the time until the server has finished.
func measureWrites(ctx context.Context, t *testing.T, s server, d time.Duration, steps []step) result {
	return measure(t, s.Pid(), func() (tally, error) {
		done, err := drive(ctx, d, steps)
		if err == nil {
			err = s.finish(ctx)
		}
		return done, err
	})
}

func check(ctx context.Context, t *testing.T, s server, want digest) {
	phase("the check", func() { require.NoError(t, s.digest(ctx, t).compare(want)) })
}

// runOne is run for a single result, unless another section has measured it.
func (s *session) runOne(system, name string, measure func(context.Context, *testing.T) result) {
	if s.find(name) == nil {
		s.run(system, name, func(ctx context.Context, t *testing.T) []result { return []result{measure(ctx, t)} })
	}
}

func (s *session) runFrazil(system, name string, keys int, p pattern, format client.Format) {
	s.runOne(system, name, func(ctx context.Context, t *testing.T) result { return frazilUpdates(ctx, t, keys, p, format) })
}

func (s *session) runPostgres(name string, keys int) {
	s.runOne("postgres", name, func(ctx context.Context, t *testing.T) result { return postgresUpdates(ctx, t, keys) })
}

func (s *session) updates() {
	s.runFrazil("frazil", "updates frazil", *keys, uniform, client.Arrow)
	s.runPostgres("updates postgres", *keys)
	for _, name := range []string{"duckdb", "pyiceberg", "delta", "spark", "paimon", "parquet"} {
		s.runOne(name, "updates "+name, func(ctx context.Context, t *testing.T) result { return embeddedUpdates(ctx, t, name) })
	}
	s.runFrazil("skewed", "updates skewed", *keys, skewed, client.Arrow)
	s.runFrazil("inserts", "updates inserts", 0, inserts, client.Arrow)
	s.runFrazil("json", "updates json", *keys, uniform, client.JSON)
}

func (s *session) scale() {
	small, large := cmp.Or(*smallKeys, *keys/10), cmp.Or(*largeKeys, *keys*10)
	s.runFrazil("frazil", "small frazil", small, uniform, client.Arrow)
	s.runFrazil("frazil", "updates frazil", *keys, uniform, client.Arrow)
	s.runFrazil("frazil", "large frazil", large, uniform, client.Arrow)
	s.runPostgres("large postgres", large)
}

// durationFor is how long a table of so many keys takes updates.
func durationFor(loaded int) time.Duration {
	if loaded > *keys {
		return cmp.Or(*largeDuration, *duration)
	}
	return *duration
}

func frazilUpdates(ctx context.Context, t *testing.T, loaded int, p pattern, format client.Format) result {
	const mostInserts = 5 // times -keys, to spare the disk
	m := newModel(loaded, *clients, p)
	f := startFrazil(ctx, t, m)
	r := measureWrites(ctx, t, f, durationFor(loaded), forEach(*clients, func(i int) step {
		write := f.batchWriter(ctx, t, format, *frazilBatch)
		return func() (int, error) {
			if m.lanes[i].inserted >= int64(mostInserts**keys / *clients) {
				return 0, nil
			}
			_, err := write(m.lanes[i].next(*frazilBatch))
			return *frazilBatch, err
		}
	}))
	f.reportUpkeep(ctx, t, &r)
	check(ctx, t, f, m.digest())
	return r
}

// reportUpkeep takes it for a backlog if the server, left alone, still works for more than a second and
// more than a twentieth of the run.
func (f *frazil) reportUpkeep(ctx context.Context, t *testing.T, r *result) {
	const longestPutOff = 45 * time.Second // a dying file's rewrite
	described, err := f.table.Describe(ctx)
	require.NoError(t, err)
	require.Empty(t, described.Error)
	r.Upkeep = &upkeep{Contents: described.Statistics.Contents, Throttled: f.throttled.Load(), Seconds: f.settle(ctx, t, longestPutOff).Seconds()}
	state := "no backlog"
	if r.Upkeep.Backlog = r.Upkeep.Seconds > max(1, r.Seconds/20); r.Upkeep.Backlog {
		state = "BACKLOG"
	}
	r.Note = fmt.Sprintf("%s: %.1f s of upkeep left; %d data and %d delete files, %s dead rows; %d answers of 429",
		state, r.Upkeep.Seconds, r.Upkeep.DataFiles, r.Upkeep.DeleteFiles, whole(float64(r.Upkeep.DeletedRows)), r.Upkeep.Throttled)
}

func postgresUpdates(ctx context.Context, t *testing.T, keys int) result {
	const longestCommit = 1.5 // seconds
	m := newModel(keys, *clients, uniform)
	p := startPostgres(ctx, t, m)
	size, d := *postgresBatch, durationFor(keys)
	steps := forEach(*clients, func(i int) step {
		write := p.batchWriter(ctx, t)
		return func() (int, error) { return size, write(m.lastOfEach(m.lanes[i].next(size))) }
	})
	commitSeconds := func(r result) float64 { return float64(size**clients) / r.Rate }

	if size == 0 {
		// After a checkpoint, a page's first change logs all of it. That would count against the first trials.
		size = min(25_000, keys/10)
		measureWrites(ctx, t, p, d/10, steps)
		best, bestRate := 0, 0.0
		for _, size = range []int{1_000, 5_000, 10_000, 25_000, 50_000, 100_000, 200_000, 400_000} {
			if best > 0 && size > keys/10 {
				break
			}
			trial := measureWrites(ctx, t, p, d/20, steps)
			progress("  batches of %d: %s a second, %.2f s a commit", size, whole(trial.Rate), commitSeconds(trial))
			if best > 0 && commitSeconds(trial) > longestCommit {
				break
			} else if trial.Rate > bestRate {
				best, bestRate = size, trial.Rate
			}
		}
		size = best
	}
	r := measureWrites(ctx, t, p, d, steps)
	r.Note = fmt.Sprintf("PostgreSQL %s; %.2f s a commit", p.connect(ctx, t).ParameterStatus("server_version"), commitSeconds(r))
	check(ctx, t, p, m.digest())
	return r
}
