package peers

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/frazildb/frazil/internal/bench"
)

// A pattern is how keys are drawn.
type pattern int

const (
	uniform pattern = iota
	skewed          // by Zipf's law with exponent 1
	inserts         // each key is new
)

// A change stands for a row.
type change struct {
	key     int64
	version uint32
}

func (c change) row() bench.Row { return bench.NewRow(c.key, uint64(c.version)) }

// A model deals changes, and knows what a table that has taken them holds. Every model of one shape deals the same.
type model struct {
	pattern  pattern
	versions []uint32 // of the keys that are loaded first
	lanes    []*lane
}

// A lane is one client's share of the keys, so that no two clients race for a key.
type lane struct {
	*model
	index, size, inserted int64
	random                *rand.Rand
	changes               []change
}

func newModel(keys, lanes int, p pattern) *model {
	m := &model{pattern: p, versions: make([]uint32, keys)}
	for i := range lanes {
		size := (keys - i + lanes - 1) / lanes
		m.lanes = append(m.lanes, &lane{model: m, index: int64(i), size: int64(size), random: rand.New(rand.NewPCG(uint64(i), 1))})
	}
	return m
}

func (l *lane) key(ordinal int64) int64 { return ordinal*int64(len(l.lanes)) + l.index }

// next deals n changes, which are valid until its next call.
func (l *lane) next(n int) []change {
	const scatter = 2_147_483_647 // a prime, so that the hot keys are not neighbours
	l.changes = l.changes[:0]
	for range n {
		var ordinal int64
		switch l.pattern {
		case uniform:
			ordinal = l.random.Int64N(l.size)
		case skewed:
			ordinal = int64(math.Pow(float64(l.size+1), l.random.Float64())-1) * scatter % l.size
		case inserts:
			ordinal = l.size + l.inserted
			l.inserted++
		}
		l.changes = append(l.changes, change{key: l.key(ordinal)})
	}
	if l.pattern != inserts {
		for i, c := range l.changes { // in a loop of their own, these cache misses overlap
			l.versions[c.key]++
			l.changes[i].version = l.versions[c.key]
		}
	}
	return l.changes
}

// lastOfEach drops the changes that a later one replaces, for systems that refuse a key twice in a statement.
func (m *model) lastOfEach(changes []change) []change {
	if m.pattern == inserts {
		return changes
	}
	return slices.DeleteFunc(changes, func(c change) bool { return c.version != m.versions[c.key] })
}

// firstRows fills a buffer with the rows to load from a key on.
func (m *model) firstRows(buffer []change, from int) []change {
	buffer = buffer[:0]
	for key := from; key < len(m.versions) && len(buffer) < cap(buffer); key++ {
		buffer = append(buffer, change{key: int64(key)})
	}
	return buffer
}

// A digest is a count and a checksum of rows in any order.
type digest struct{ rows, sum uint64 }

func (d *digest) add(r *bench.Row) {
	hash := xxh3.Hash(arrow.GetBytes(r.Longs[:]))
	for c := range r.Texts {
		hash = xxh3.HashSeed(r.Texts[c][:], hash)
	}
	d.rows, d.sum = d.rows+1, d.sum+hash
}

func (d *digest) addChange(c change) {
	r := c.row()
	d.add(&r)
}

func digestOf(changes []change) (d digest) {
	for _, c := range changes {
		d.addChange(c)
	}
	return d
}

func (d digest) compare(want digest) error {
	if d != want {
		return fmt.Errorf("found %d rows with checksum %016x, and not %d with %016x", d.rows, d.sum, want.rows, want.sum)
	}
	return nil
}

func (m *model) digest() (d digest) {
	for key, version := range m.versions {
		d.addChange(change{int64(key), version})
	}
	for _, l := range m.lanes {
		for i := range l.inserted {
			d.addChange(change{key: l.key(l.size + i)})
		}
	}
	return d
}

func TestDigestNoticesALostChange(t *testing.T) {
	for _, p := range []pattern{uniform, skewed, inserts} {
		for _, lose := range []bool{false, true} {
			m, table := newModel(1000, 3, p), make(map[int64]change)
			changes := m.firstRows(make([]change, 2000), 0)
			for _, l := range m.lanes {
				changes = append(changes, m.lastOfEach(l.next(500))...)
			}
			if lose {
				changes = changes[:len(changes)-1]
			}
			for _, c := range changes {
				table[c.key] = c
			}
			found := digestOf(slices.Collect(maps.Values(table)))
			require.Equal(t, lose, found.compare(m.digest()) != nil, "pattern %d", p)
		}
	}
}
