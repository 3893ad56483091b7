package commit

import (
	"cmp"
	"slices"

	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/lake"
)

// In format version 2, a partition's deletes are folded before any data file has more than maxCovers delete files to
// read. Folding leaves a data file at most keptCovers, of falling sizes, so that the large one is seldom rewritten.
const maxCovers, keptCovers = 9, 3

// crowded reports whether any of a partition's data files has too many delete files to read. A reader must open every
// one that spans data files.
func crowded(files []*dataFile) bool {
	shared, mostOwn := make(map[*lake.File]bool), 0
	for _, d := range files {
		own := 0
		for _, c := range d.covers {
			if c.file.Target == "" {
				shared[c.file] = true
			} else {
				own++
			}
		}
		mostOwn = max(mostOwn, own)
	}
	return len(shared)+mostOwn >= maxCovers
}

// fold moves a data file's deletes out of files that it shares, into one of its own, together with its smaller own ones.
func (next *successor) fold(d *dataFile) {
	var own, folded []cover
	var count int64
	for _, c := range d.covers {
		if c.file.Target == "" {
			folded, count = append(folded, c), count+c.count
		} else {
			own = append(own, c)
		}
	}
	if len(folded) == 0 && len(own) <= keptCovers {
		return
	}
	slices.SortFunc(own, func(a, b cover) int { return cmp.Compare(a.count, b.count) })
	for ; len(own) > 0 && (len(own) >= keptCovers || own[0].count <= 2*count); own = own[1:] {
		folded, count = append(folded, own[0]), count+own[0].count
	}
	next.deleteRows(d.File, dv.NewRoaringPositionBitmap(), folded)
}
