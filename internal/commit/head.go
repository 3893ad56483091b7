package commit

import (
	"context"
	"slices"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/lake"
)

// head is what the committer remembers of the current snapshot.
type head struct {
	vectors   bool // format version 3
	manifests lake.Manifests
	data      map[string]*dataFile // by path
	// Upkeep looks only at partitions that have changed since it last found nothing to do, so old ones cost nothing.
	partitions          map[string][]*dataFile
	unplanned, unfolded map[string]bool
}

// A dataFile is a live data file and its deletes.
type dataFile struct {
	lake.Entry
	covers []cover
}

// A cover is what one delete file or vector takes from one data file. It is never changed.
type cover struct {
	file      *lake.File
	positions *lake.Positions
	count     int64
}

func union(covers []cover) *lake.Positions {
	all := dv.NewRoaringPositionBitmap()
	for _, c := range covers {
		all.Or(c.positions)
	}
	return all
}

func (d *dataFile) deletedRows() (n int64) {
	for _, c := range d.covers {
		n += c.count
	}
	return n
}

func newHead(ctx context.Context, files *lake.Table, metadata icetable.Metadata, manifests lake.Manifests) (*head, error) {
	h := &head{
		vectors: metadata.Version() >= 3, data: make(map[string]*dataFile),
		partitions: make(map[string][]*dataFile), unplanned: make(map[string]bool), unfolded: make(map[string]bool),
	}
	h.setManifests(manifests, manifests)
	return h, files.VisitDeletes(ctx, manifests.Deletes(), func(from *lake.File, data string, positions *lake.Positions) {
		if d := h.data[data]; d != nil {
			h.addCover(d, cover{from, positions, positions.Cardinality()})
		}
	})
}

// setManifests takes up a snapshot's manifests, and the data files that the fresh ones among them bring.
func (h *head) setManifests(all, fresh lake.Manifests) {
	h.manifests = all
	for _, m := range fresh {
		for _, e := range m.Entries {
			if !m.Deletes && h.data[e.Path] == nil {
				d := &dataFile{Entry: e}
				h.data[e.Path], h.partitions[e.Partition], h.unplanned[e.Partition] = d, append(h.partitions[e.Partition], d), true
			}
		}
	}
}

func (h *head) addCover(d *dataFile, c cover) {
	if d.covers, h.unplanned[d.Partition] = append(d.covers, c), true; !h.vectors {
		h.unfolded[d.Partition] = true
	}
}

func (h *head) remove(file *lake.File) {
	delete(h.data, file.Path)
	if rest := slices.DeleteFunc(h.partitions[file.Partition], func(d *dataFile) bool { return d.File == file }); len(rest) > 0 {
		h.partitions[file.Partition] = rest
	} else {
		delete(h.partitions, file.Partition)
	}
}

// advance makes a committed successor the head.
func (h *head) advance(next *successor) {
	if next.snapshot == nil {
		return
	}
	h.setManifests(next.manifests, next.manifests[:next.fresh])
	for file := range next.removed {
		if file.Kind == lake.Data {
			h.remove(file)
		}
	}
	// Every data file that loses a delete file gets another.
	for path, added := range next.covers {
		d := h.data[path]
		d.covers = slices.DeleteFunc(d.covers, func(c cover) bool { return next.removed[c.file] })
		h.addCover(d, added)
	}
}
