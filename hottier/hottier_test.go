package hottier

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/position"
)

func open(t *testing.T, dir string, generations int64) *Store {
	s, err := Open(dir, budget.Shares{Generations: generations, PebbleCache: 1 << 20}, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	return s
}

func TestEveryLevelAgreesWithAMap(t *testing.T) {
	dir, table, random := t.TempDir(), uuid.New(), rand.New(rand.NewPCG(1, 1))
	s := open(t, dir, 1<<30)
	b, want := s.Bucket(table, 0, 0, Events{}), map[string]Entry{}
	verify := func() {
		for n := range 300 {
			got, err := b.Get(fmt.Append(nil, "a long shared prefix ", n))
			require.NoError(t, err)
			require.True(t, got.Ref == want[fmt.Sprint("a long shared prefix ", n)].Ref && bytes.Equal(got.Row, want[fmt.Sprint("a long shared prefix ", n)].Row))
		}
		rows := 0
		require.NoError(t, b.Scan(func(position.Ref, []byte) { rows++ }))
		require.Len(t, want, rows)
	}
	write := func() {
		b.Update(func(c Change) {
			for range 200 {
				key, e := fmt.Sprint("a long shared prefix ", random.IntN(300)), Entry{}
				if delete(want, key); random.IntN(4) > 0 {
					size := 1 + random.IntN(1<<random.IntN(12))
					if random.IntN(300) == 0 {
						size = 2 * chunkBytes
					}
					e = Entry{position.Ref{Partition: random.Uint32(), Number: random.Uint64()}, bytes.Repeat([]byte{byte(size)}, size)}
					want[key] = e
				}
				c.Put([]byte(key), e)
			}
		})
	}
	for round := range 6 {
		write()
		b.Freeze()
		if verify(); round < 5 {
			write()
		}
		verify()
		require.NoError(t, b.WriteBack(t.Context(), []byte{byte(round)}, []byte{0}))
		verify()
	}
	b.Close()
	require.NoError(t, s.Close())

	s = open(t, dir, 1<<30)
	b = s.Bucket(table, 0, 0, Events{})
	state, err := b.Checkpoint()
	require.NoError(t, err)
	require.Equal(t, []byte{5}, state)
	b.Resume(func(position.Ref) bool { return true })
	verify()
	require.NoError(t, s.Drop(t.Context(), table))
	clear(want)
	verify()
	require.NoError(t, s.Close())
}

func TestOldNotesAreDropped(t *testing.T) {
	s := open(t, t.TempDir(), 1<<30)
	defer s.Close()
	b := s.Bucket(uuid.New(), 0, 0, Events{})
	for _, key := range []string{"1", "2", "3"} {
		b.Update(func(c Change) { c.PutNote([]byte(key), []byte("note")) })
		b.Freeze()
		require.NoError(t, b.WriteBack(t.Context(), []byte{0}, []byte{key[0] - 1}))
	}
	for key, want := range map[string]string{"1": "", "2": "note", "3": "note"} {
		note, err := b.Note([]byte(key))
		require.NoError(t, err)
		require.Equal(t, want, string(note))
	}
}

func TestTheLargestBucketIsAskedToWriteBack(t *testing.T) {
	s := open(t, t.TempDir(), 100<<10)
	defer s.Close()
	var asked []string
	idle := s.Bucket(uuid.New(), 0, 0, Events{Full: func() { asked = append(asked, "idle") }})
	busy := s.Bucket(uuid.New(), 0, 0, Events{Full: func() { asked = append(asked, "busy") }})
	idle.Update(func(c Change) { c.Put([]byte("k"), Entry{Row: make([]byte, 80<<10)}) })
	require.Empty(t, asked)
	busy.Update(func(c Change) { c.Put([]byte("k"), Entry{Row: make([]byte, 30<<10)}) })
	require.Equal(t, []string{"idle"}, asked)
	require.True(t, idle.Full())
	require.False(t, busy.Full())
}
