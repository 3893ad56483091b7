package position

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMergeKeepsNumbersAndMovesPositions(t *testing.T) {
	const far = 1 << 40
	files := Files{}
	for _, f := range []struct {
		path    string
		numbers []uint64
	}{{"a", []uint64{3, 5}}, {"b", []uint64{6, 70_000, 70_001}}, {"c", []uint64{far, far + 9}}, {"d", []uint64{far + 10}}} {
		var rows Set
		for _, n := range f.numbers {
			rows.Add(n)
		}
		files.Add(7, NewFile(f.path, rows))
	}
	none, _ := files.Neighbours(7, []string{"a", "c"})
	require.Nil(t, none)
	inputs, start := files.Neighbours(7, []string{"b", "c"})
	var merge Merge
	merge.Add(inputs[0], nil, []uint32{3, Gone, 0})
	merge.Add(inputs[1], []uint32{1, 0}, []uint32{1, 2}) // c was sorted already, the other way round
	merged, order := merge.Result("bc")
	files.Replace(7, start, 2, merged)
	files.Replace(7, 2, 1)
	for number, want := range map[uint64]string{5: "a1", 6: "bc3", 70_001: "bc0", far: "bc2", far + 9: "bc1", 2: "", 4: "", 70_000: "", far + 10: ""} {
		got := ""
		if file, rank := (&Locator{Files: files}).Locate(Ref{7, number}); file != nil && file.Path == "bc" {
			got = fmt.Sprint(file.Path, order[rank])
		} else if file != nil {
			got = fmt.Sprint(file.Path, rank)
		}
		require.Equal(t, want, got, number)
	}
}

func TestARangeIsItsNumbers(t *testing.T) {
	var rows Set
	rows.AddRange(65_000, 200_000)
	files := Files{0: {NewFile("a", rows)}}
	for _, number := range []uint64{65_000, 65_535, 65_536, 264_999} {
		_, rank := (&Locator{Files: files}).Locate(Ref{0, number})
		require.Equal(t, number-65_000, rank)
	}
	require.False(t, files.Holds(Ref{0, 265_000}))
}
