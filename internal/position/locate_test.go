package position

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRowsAreSortedAndFoundAtTheirRanks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	type place struct {
		path string
		rank uint64
	}
	files, places := Files{}, map[Ref]place{}
	var all []Tagged
	for _, partition := range []uint32{5000, 0, 7} {
		number := uint64(partition) << 30
		for file, density := range []float64{1, 0.01, 0.6, 1} {
			var rows Set
			path := fmt.Sprint(partition, "/", file)
			for range 50_000 {
				ref := Ref{partition, number}
				if number++; random.Float64() < density {
					places[ref] = place{path, rows.Len}
					rows.Add(ref.Number)
				}
				all = append(all, Tagged{ref, len(all)})
			}
			files.Add(partition, NewFile(path, rows))
		}
	}
	for _, n := range []int{10, 499, 500, 100_000} {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		some := append(slices.Clone(all[:n]), all[0])
		want := slices.SortedFunc(slices.Values(some), func(a, b Tagged) int {
			return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Number, b.Number))
		})
		Sort(some)
		require.True(t, slices.Equal(want, some))
		locator := Locator{Files: files}
		for _, r := range append(some, all[:10]...) {
			var found place
			if file, rank := locator.Locate(r.Ref); file != nil {
				found = place{file.Path, rank}
			}
			require.Equal(t, places[r.Ref], found)
		}
	}
}
