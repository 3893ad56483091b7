package commit

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/lake"
)

func TestFoldingIsSpreadOverRounds(t *testing.T) {
	const filesEach = 10
	h := &head{partitions: make(map[string][]*dataFile), unfolded: make(map[string]bool)}
	add := func(partition string, deleteFiles int) {
		var covers []cover
		for range deleteFiles {
			covers = append(covers, cover{file: &lake.File{}})
		}
		for range filesEach {
			h.partitions[partition], h.unfolded[partition] = append(h.partitions[partition], &dataFile{covers: covers}), true
		}
	}
	for i := range 15 {
		add(fmt.Sprint(i), maxCovers)
	}
	add("roomy", maxCovers-1)
	add("worst", maxCovers+1)
	require.Len(t, h.dueFolds(0), 16)
	require.Equal(t, []string{"worst", "0", "1", "10", "11", "12"}, h.dueFolds(6*filesEach+4))
	require.Len(t, h.dueFolds(1), 16/spreadShare)
	h.unfolded = map[string]bool{"worst": true}
	require.Equal(t, []string{"worst"}, h.dueFolds(1), "a partition of more files than there is room for is folded too")
}
