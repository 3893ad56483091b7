package pages

import (
	"encoding/binary"
	"io"
	"iter"
	"math"
	"math/bits"

	"github.com/apache/iceberg-go"

	"github.com/frazildb/frazil/internal/row"
)

// A Target is a data file's path, and some of its positions in rising order.
type Target struct {
	Path      string
	Positions iter.Seq[uint64]
}

// WriteDeletes writes a file of position deletes, for targets in the order of their paths, each of which has some.
// The paths are a dictionary throughout.
func WriteDeletes(out io.Writer, codec Codec, targets []Target) (Summary, error) {
	t, err := row.FromSchema(iceberg.PositionalDeleteSchema)
	if err != nil {
		return Summary{}, err
	}
	w := NewWriter(out, t, Options{Codec: codec, PageBytes: math.MaxInt})
	paths, positions := w.leaves[0], w.leaves[1]
	width := max(1, bits.Len(uint(len(targets)-1)))
	var dictionary []byte
	runs, inRuns := []byte{byte(width)}, Bounds{}
	endPaths := func() {
		paths.addPage(runs, encodingRLEDict, inRuns)
		runs, inRuns, paths.firstRow = runs[:1], Bounds{}, w.groupRows
	}
	for i, target := range targets {
		dictionary = append(binary.LittleEndian.AppendUint32(dictionary, uint32(len(target.Path))), target.Path...)
		run := 0
		endRun := func() {
			if run > 0 {
				runs, inRuns.Values, run = appendRun(runs, i, run, width), inRuns.Values+int64(run), 0
				inRuns.Include(paths.Type, []byte(target.Path))
			}
		}
		for pos := range target.Positions {
			if positions.levels == pageLevels {
				endRun()
				endPaths()
				positions.endPage()
			}
			positions.values = binary.LittleEndian.AppendUint64(positions.values, pos)
			positions.levels, w.groupRows, run = positions.levels+1, w.groupRows+1, run+1
		}
		endRun()
	}
	endPaths()
	paths.chunk.dictionary = paths.seal(dictionary, dictionaryPage, func(t *thrift) {
		t.structure(7, func() { t.i32(1, len(targets)); t.i32(2, encodingPlain) })
	})
	return w.Close()
}
