package commit

import (
	"maps"
	"slices"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
)

// ingest plans the snapshot that holds some flushes. Java's conflict checks go by its operation.
func (h *head) ingest(flushes []*lake.Flush) (*successor, error) {
	next, byPath := newSuccessor(icetable.OpOverwrite), make(map[string]*lake.Positions)
	next.ingest = true
	for _, f := range flushes {
		next.added = append(next.added, f.Files...)
		for path, positions := range f.Deletes {
			if h.data[path] == nil {
				return nil, fault.Conflict.New("bucket %d deletes from %s, which is not in the table", f.Bucket, path)
			}
			if byPath[path] == nil {
				byPath[path] = dv.NewRoaringPositionBitmap()
			}
			byPath[path].Or(positions)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		var replaced []cover
		if h.vectors { // a file has one vector, of all that it has ever lost
			replaced = h.data[path].covers
		}
		next.deleteRows(h.data[path].File, byPath[path], replaced)
	}
	if len(next.deletions) == 0 {
		next.operation = icetable.OpAppend
	} else if len(next.added) == 0 {
		next.operation = icetable.OpDelete
	}
	return next, nil
}
