package peers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// eachServer measures Frazil and then PostgreSQL in the same way.
func (s *session) eachServer(section string, lanes int, measure func(context.Context, *testing.T, server, *model) []result) {
	s.run("frazil", section+" frazil", func(ctx context.Context, t *testing.T) []result {
		m := newModel(*keys, lanes, uniform)
		return measure(ctx, t, startFrazil(ctx, t, m), m)
	})
	s.run("postgres", section+" postgres", func(ctx context.Context, t *testing.T) []result {
		m := newModel(*keys, lanes, uniform)
		return measure(ctx, t, startPostgres(ctx, t, m), m)
	})
}

func (s *session) single() {
	s.eachServer("single", *singleClients, func(ctx context.Context, t *testing.T, system server, m *model) []result {
		steps := forEach(*singleClients, func(i int) step {
			write := system.rowWriter(ctx, t)
			return func() (int, error) { return 1, write(m.lanes[i].next(1)[0]) }
		})
		measureWrites(ctx, t, system, *shortDuration/4, steps) // to warm up
		r := measureWrites(ctx, t, system, *shortDuration, steps)
		check(ctx, t, system, m.digest())
		return []result{r}
	})
}

func (s *session) lookups() {
	s.eachServer("lookups", 1, func(ctx context.Context, t *testing.T, system server, m *model) (results []result) {
		warm(t, system.reader(ctx, t), m)
		for _, size := range []int{1, 100} {
			var best result
			var rates []string
			for _, clients := range []int{*lookupClients, *singleClients} {
				r := lookUp(ctx, t, system, size, clients)
				if rates = append(rates, fmt.Sprintf("%s with %d clients", whole(r.Rate), clients)); r.Rate > best.Rate {
					best = r
				}
			}
			best.Name, best.Note = fmt.Sprint("by ", size), strings.Join(rates, ", ")
			results = append(results, best)
		}
		return results
	})
}

func lookUp(ctx context.Context, t *testing.T, system server, size, clients int) result {
	const verifyOneIn = 16 // since decoding would take the cores from the server, and not equally from each
	steps := forEach(clients, func(i int) step {
		read, random, wanted := system.reader(ctx, t), rand.New(rand.NewPCG(uint64(i), uint64(clients))), make([]change, size)
		return func() (int, error) {
			part := int64(*keys / size) // a key from each, so that they are distinct
			for k := range wanted {
				wanted[k].key = int64(k)*part + random.Int64N(part)
			}
			return size, read(wanted, random.IntN(verifyOneIn) == 0)
		}
	})
	return measure(t, system.Pid(), func() (tally, error) { return drive(ctx, *shortDuration/2, steps) })
}

// warm looks every key up once, so that each row that fits is in the server's memory.
func warm(t *testing.T, read lookup, m *model) {
	phase("the warm-up", func() {
		buffer := make([]change, 10_000)
		for from := 0; from < *keys; from += len(buffer) {
			require.NoError(t, read(m.firstRows(buffer, from), true))
		}
	})
}
