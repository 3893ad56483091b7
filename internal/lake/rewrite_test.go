package lake

import (
	"slices"
	"testing"

	"github.com/apache/iceberg-go/table/dv"
	"github.com/stretchr/testify/require"
)

func positions(all ...uint64) *Positions {
	set := dv.NewRoaringPositionBitmap()
	for _, pos := range all {
		set.Set(pos)
	}
	return set
}

func TestLateDeletesAreCarriedToTheirNewPlaces(t *testing.T) {
	input := func(path string, rows int64, dropped ...uint64) Input {
		return Input{Entry{File: &File{Path: path, Rows: rows}}, positions(dropped...)}
	}
	// The output is a1 a2 a4, b0 b1, and d1 d2.
	rewrite := Rewrite{Inputs: []Input{input("a", 5, 0, 3), input("b", 2), input("c", 1, 0), input("d", 3, 0)}}
	now := map[string]*Positions{"a": positions(0, 1, 3, 4), "b": positions(), "c": positions(0), "d": positions(0, 2)}
	carried := rewrite.Carry(func(in Input) *Positions { return now[in.Path] })
	require.Equal(t, []uint64{0, 2, 6}, slices.Collect(carried.Positions()))
}
