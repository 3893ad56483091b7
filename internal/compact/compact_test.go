package compact

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Flushes of one size arrive, and each chosen span is merged at once.
func TestTiersBoundFilesAndRewriting(t *testing.T) {
	for _, flush := range []int64{1 << 10, 1 << 20, 20 << 20} {
		var files []File
		var rewritten int64
		const flushes = 3000
		for n := int64(1); n <= flushes; n++ {
			files = append(files, File{Rows: 100, Bytes: flush})
			for _, span := range Choose(files) {
				var merged File
				for _, f := range files[span.Start:span.End] {
					merged = File{Rows: merged.Rows + f.Rows, Bytes: merged.Bytes + f.Bytes}
				}
				require.LessOrEqual(t, merged.Bytes, int64(TargetBytes))
				files, rewritten = slices.Replace(files, span.Start, span.End, merged), rewritten+max(0, merged.Bytes-6*smallBytes)
			}
			require.Less(t, int64(len(files)), 20+4*n*flush/TargetBytes)
		}
		require.Less(t, rewritten, 12*flushes*max(flush, smallBytes), "flushes of %d bytes", flush)
	}
}

func TestDeadRowsAreWorthARewrite(t *testing.T) {
	const big = 100 << 20
	require.Equal(t, []Span{{0, 2}}, Choose([]File{{5, 5, 100, false}, {1, 1, 100, false}}))
	require.Empty(t, Choose([]File{{1000, 300, big, false}, {1000, 0, big, false}}))
	require.Equal(t, []Span{{0, 1}}, Choose([]File{{1000, 500, big, false}, {1000, 0, big, false}}))
	require.Equal(t, []Span{{0, 2}, {3, 4}}, All([]File{{10, 0, 1, false}, {10, 0, big, false}, {10, 0, big, false}, {10, 1, big, false}}))
}
