package peers

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/bench"
	"github.com/frazildb/frazil/internal/events"
)

func (s *session) latency() {
	if *topRate == 0 {
		s.runFrazil("frazil", "updates frazil", *keys, uniform, client.Arrow)
	}
	top := cmp.Or(*topRate, s.rate("updates frazil"))
	if top == 0 {
		return
	}
	s.runOne("frazil", "latency busy", func(ctx context.Context, t *testing.T) result { return delays(ctx, t, 0.8*top, time.Second) })
	s.runOne("frazil", "latency quick", func(ctx context.Context, t *testing.T) result { return delays(ctx, t, 0.1*top, 100*time.Millisecond) })
}

// An ack says when a write was acknowledged, and up to which sequence of the log its changes go.
type ack struct {
	at       time.Time
	sequence uint64
}

// delays offers updates at a steady rate, and times their way to a snapshot and to a consumer.
func delays(ctx context.Context, t *testing.T, rate float64, interval time.Duration) result {
	m := newModel(*keys, *clients, uniform)
	f := startFrazil(ctx, t, m)
	described, err := f.table.Alter(ctx, api.TableChange{Properties: map[string]*string{"frazil.commit-interval": new(interval.String())}})
	require.NoError(t, err)
	feed := consume(ctx, t, f.NATSURL, described.Changelog.Stream)

	size := max(1, min(*frazilBatch, int(rate/20)))
	gap := time.Duration(float64(size) / rate * float64(time.Second))
	acks := make([][]ack, *clients)
	var began time.Time
	steps := forEach(*clients, func(i int) step {
		write := f.batchWriter(ctx, t, client.Arrow, size)
		return func() (int, error) {
			due := began.Add(gap * time.Duration(len(acks[i])**clients+i))
			if err := pause(ctx, time.Until(due)); err != nil {
				return 0, err
			}
			answer, err := write(m.lanes[i].next(size))
			if err != nil {
				return 0, err
			}
			a, err := readAck(answer)
			acks[i] = append(acks[i], a)
			return size, err
		}
	})

	d := &delay{Offered: rate, Interval: interval}
	var probes int
	var probing errgroup.Group
	r := measure(t, f.Pid(), func() (tally, error) {
		began = time.Now()
		probing.Go(func() (err error) {
			d.Snapshot, probes, err = bench.Freshness(ctx, f.client, tableName, int64(*keys), began.Add(*shortDuration))
			return err
		})
		return drive(ctx, *shortDuration, steps)
	})
	require.NoError(t, probing.Wait())
	require.NoError(t, f.finish(ctx))

	var waits []time.Duration
	for _, a := range slices.Concat(acks...) {
		waits = append(waits, max(0, feed.await(ctx, t, a.sequence).Sub(a.at)))
	}
	d.Consumer, r.Delay = bench.Summarise(waits), d
	r.Note = fmt.Sprintf("%s offered, %s interval; ack to snapshot %s; ack to consumer %s", whole(rate), interval, spread(d.Snapshot), spread(d.Consumer))

	want := m.digest()
	for i := range probes {
		var probe bench.Row
		probe.Longs[0] = int64(*keys + i)
		want.add(&probe)
	}
	check(ctx, t, f, want)
	return r
}

func readAck(answer []byte) (ack, error) {
	now := time.Now()
	var written api.WriteResult
	if err := json.Unmarshal(answer, &written); err != nil {
		return ack{}, err
	}
	cursor, err := events.ParseCursor(written.Cursor)
	return ack{now, cursor.Sequence}, err
}

// A consumer takes a log's new messages whole and in order, and notes when each came.
type consumer struct {
	mu       sync.Mutex
	arrivals map[uint64]time.Time
}

func consume(ctx context.Context, t *testing.T, url, stream string) *consumer {
	conn, err := nats.Connect(url)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	ordered, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy})
	require.NoError(t, err)
	c := &consumer{arrivals: make(map[uint64]time.Time)}
	consuming, err := ordered.Consume(func(m jetstream.Msg) {
		if about, err := m.Metadata(); err == nil { // else await misses it
			c.mu.Lock()
			defer c.mu.Unlock()
			c.arrivals[about.Sequence.Stream] = time.Now()
		}
	}, jetstream.PullMaxBytes(32<<20))
	require.NoError(t, err)
	t.Cleanup(consuming.Stop)
	return c
}

func (c *consumer) await(ctx context.Context, t *testing.T, sequence uint64) time.Time {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		c.mu.Lock()
		at, came := c.arrivals[sequence]
		c.mu.Unlock()
		if came {
			return at
		}
		require.NoError(t, pause(ctx, 10*time.Millisecond), "waiting for message %d", sequence)
	}
}
