package compact

import (
	"slices"
	"testing"
	"time"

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
	file := func(rows, deleted, bytes int64) File {
		return File{Rows: rows, Deleted: deleted, Bytes: bytes, Age: time.Hour}
	}
	require.Equal(t, []Span{{0, 2}}, Choose([]File{file(5, 5, 100), file(1, 1, 100)}))
	require.Empty(t, Choose([]File{file(1000, 300, big), file(1000, 0, big)}))
	require.Equal(t, []Span{{0, 1}}, Choose([]File{file(1000, 500, big), file(1000, 0, big)}))
	require.Equal(t, []Span{{0, 2}, {3, 4}}, All([]File{file(10, 0, 1), file(10, 0, big), file(10, 0, big), file(10, 1, big)}))
}

// Each second a flush replaces one share of every file's rows. Then the writes stop.
func TestChurnIsCopiedLittleAndTidiedAfterwards(t *testing.T) {
	const rows, rowBytes, seconds = 2_500_000, 80, 600
	for share, mostCopies := range map[int64]float64{2: 0.4, 5: 0.4, 20: 0.6, 40: 1.2, 70: 4} {
		files := []File{{Rows: rows, Bytes: rows * rowBytes, Age: time.Hour}}
		var written, copied, dead int64
		for second := range seconds + int(lifetime.Seconds()) {
			var flush File
			for i := range files {
				if files[i].Age += time.Second; second < seconds {
					lost := (files[i].Rows - files[i].Deleted + share - 1) / share
					files[i].Deleted, flush.Rows = files[i].Deleted+lost, flush.Rows+lost
				}
			}
			if flush.Bytes, written = flush.Rows*rowBytes, written+flush.Rows; flush.Rows > 0 {
				files = append(files, flush)
			}
			for _, span := range Choose(files) {
				var merged File
				for _, f := range files[span.Start:span.End] {
					merged.Rows += f.Rows - f.Deleted
				}
				merged.Bytes, copied = merged.Rows*rowBytes, copied+merged.Rows
				files = slices.Replace(files, span.Start, span.End, merged)
			}
			files, dead = slices.DeleteFunc(files, func(f File) bool { return f.Rows == 0 }), 0
			for _, f := range files {
				dead += f.Deleted
			}
			require.Less(t, len(files), 80)
			require.Less(t, dead, int64(5*rows/4))
		}
		require.Less(t, float64(copied)/float64(written), mostCopies, "a share of 1 in %d", share)
		require.Less(t, len(files), 15)
		require.Less(t, dead, int64(2*rows/3))
	}
}

func TestFilesMergeBesideOneThatWaits(t *testing.T) {
	for _, deleted := range []int64{100, 500, 650, 740} {
		files := []File{{Rows: 1000, Deleted: deleted, Bytes: 10 << 20, Age: time.Second}}
		for range enough {
			require.Empty(t, Choose(files))
			files = append(files, File{Rows: 1, Bytes: 1 << 10})
		}
		require.Equal(t, []Span{{1, len(files)}}, Choose(files), "%d deleted", deleted)
	}
}

func TestAFileWaitsOnlyWhileItIsYoungAndNotSpent(t *testing.T) {
	due := func(deleted int64, age time.Duration) bool {
		return len(Choose([]File{{Rows: 1000, Deleted: deleted, Bytes: 10 << 20, Age: age}})) > 0
	}
	require.False(t, due(700, 41*time.Second))
	require.True(t, due(700, 43*time.Second))
	require.True(t, due(750, time.Second))
	require.True(t, due(700, -time.Hour), "the clock was set back")
}
