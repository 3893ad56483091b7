package position

import (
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
	require.Error(t, files.Merge([]string{"a", "c"}, func(int, uint64) bool { return false }, "x"))
	require.NoError(t, files.Merge([]string{"b", "c"}, func(input int, pos uint64) bool { return input == 0 && pos == 1 }, "bc"))
	require.NoError(t, files.Merge([]string{"d"}, func(int, uint64) bool { return true }, ""))
	for number, want := range map[uint64][]any{
		5: {"a", 1}, 6: {"bc", 0}, 70_001: {"bc", 1}, far + 9: {"bc", 3}, 2: {"", 0}, 4: {"", 0}, 70_000: {"", 0}, far + 10: {"", 0},
	} {
		path, pos, found := files.Locate(Ref{7, number})
		require.Equal(t, want, []any{path, int(pos)}, number)
		require.Equal(t, path != "", found)
	}
}
