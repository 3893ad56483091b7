package spill

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnyLimitGivesAStableSort(t *testing.T) {
	for _, limit := range []int{1, 100 << 10, 1 << 30} {
		dir, random := t.TempDir(), rand.New(rand.NewPCG(1, uint64(limit)))
		s := New(dir, limit)
		var keys []string
		var want, got []uint32
		for n := range uint32(3000) {
			keys, want = append(keys, strings.Repeat("k", random.IntN(12))+fmt.Sprint(random.IntN(50))), append(want, n)
			require.NoError(t, s.Add([]byte(keys[n]), fmt.Append(make([]byte, n%3*200), n)))
		}
		slices.SortStableFunc(want, func(a, b uint32) int { return cmp.Compare(keys[a], keys[b]) })
		require.NoError(t, s.Sorted(func(n uint32, value []byte) error {
			require.Equal(t, fmt.Append(make([]byte, n%3*200), n), value)
			got = append(got, n)
			return nil
		}))
		require.Equal(t, want, got)
		require.NoError(t, s.Close())
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}
