package commit

import (
	"context"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/internal/lake"
)

// head is what the committer remembers of the current snapshot.
type head struct {
	vectors   bool // format version 3
	manifests lake.Manifests
	data      map[string]*dataFile // by path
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
	h := &head{vectors: metadata.Version() >= 3, data: make(map[string]*dataFile)}
	h.setManifests(manifests, manifests)
	for _, file := range manifests.Deletes() {
		deleted, err := files.ReadDeletes(ctx, []*lake.File{file})
		if err != nil {
			return nil, err
		}
		for path, positions := range deleted {
			if d := h.data[path]; d != nil {
				d.covers = append(d.covers, cover{file, positions, positions.Cardinality()})
			}
		}
	}
	return h, nil
}

// setManifests takes up a snapshot's manifests, and the data files that the fresh ones among them bring.
func (h *head) setManifests(all, fresh lake.Manifests) {
	h.manifests = all
	for _, m := range fresh {
		for _, e := range m.Entries {
			if !m.Deletes && h.data[e.Path] == nil {
				h.data[e.Path] = &dataFile{Entry: e}
			}
		}
	}
}

// A successor is the next snapshot. Its snapshot is nil if it would change nothing.
type successor struct {
	operation icetable.Operation
	added     []*lake.File
	removed   map[*lake.File]bool
	deletions []lake.Deletion

	// Once its files are written.
	snapshot  *icetable.Snapshot
	manifests lake.Manifests
	fresh     int                // how many of manifests are new
	covers    map[string][]cover // by data file path
}

func newSuccessor(operation icetable.Operation) *successor {
	return &successor{operation: operation, removed: make(map[*lake.File]bool), covers: make(map[string][]cover)}
}

// deleteRows has the successor write positions for a data file, in place of some of the deletes that it has.
func (next *successor) deleteRows(data *lake.File, positions *lake.Positions, replaced []cover) {
	for _, c := range replaced {
		positions.Or(c.positions)
		next.removed[c.file] = true
	}
	if !positions.IsEmpty() {
		next.deletions = append(next.deletions, lake.Deletion{Data: data, Positions: positions})
	}
}

// write writes a successor's deletes, manifests and list.
func (h *head) write(ctx context.Context, files *lake.Table, metadata icetable.Metadata, next *successor) error {
	if len(next.added)+len(next.removed)+len(next.deletions) == 0 {
		return nil
	}
	deletes, err := h.writeDeletes(ctx, files, next)
	if err != nil {
		return err
	}
	data, kept := plan(h.manifests, lake.Draft{Added: next.added}, next.removed)
	deletesDraft, keptDeletes := plan(h.manifests, lake.Draft{Deletes: true, Added: deletes}, next.removed)
	drafts := slices.DeleteFunc([]lake.Draft{data, deletesDraft}, func(d lake.Draft) bool { return len(d.Added)+len(d.Deleted) == 0 })
	next.added, next.snapshot, next.fresh = slices.Concat(next.added, deletes), newSnapshot(metadata), len(drafts)
	next.manifests, err = files.WriteManifests(ctx, next.snapshot, drafts, append(kept, keptDeletes...))
	return err
}

// writeDeletes writes one Puffin file in format version 3. In version 2, ingest writes one small file for each
// partition, and upkeep one for each data file.
func (h *head) writeDeletes(ctx context.Context, files *lake.Table, next *successor) ([]*lake.File, error) {
	if len(next.deletions) == 0 {
		return nil, nil
	}
	groups := make(map[string][]lake.Deletion)
	for _, d := range next.deletions {
		key := d.Data.Path
		if !h.vectors && next.operation != icetable.OpReplace {
			key = d.Data.Partition
		}
		groups[key] = append(groups[key], d)
	}
	written, keys := make([]*lake.File, len(groups)), slices.Sorted(maps.Keys(groups))
	var group errgroup.Group
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	if h.vectors {
		group.Go(func() error {
			vectors, err := files.WriteVectors(ctx, next.deletions)
			for _, v := range vectors {
				i, _ := slices.BinarySearch(keys, v.Target)
				written[i] = v
			}
			return err
		})
	}
	for i := 0; i < len(keys) && !h.vectors; i++ {
		group.Go(func() (err error) {
			written[i], err = files.WritePositionDeletes(ctx, groups[keys[i]])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, key := range keys {
		for _, d := range groups[key] {
			next.covers[d.Data.Path] = append(next.covers[d.Data.Path], cover{written[i], d.Positions, d.Positions.Cardinality()})
		}
	}
	return written, nil
}

// advance makes a committed successor the head.
func (h *head) advance(next *successor) {
	if next.snapshot == nil {
		return
	}
	h.setManifests(next.manifests, next.manifests[:next.fresh])
	for file := range next.removed {
		if file.Kind == lake.Data {
			delete(h.data, file.Path)
		}
	}
	// Every data file that loses a delete file gets another.
	for path, covers := range next.covers {
		d := h.data[path]
		d.covers = append(slices.DeleteFunc(d.covers, func(c cover) bool { return next.removed[c.file] }), covers...)
	}
}

func newSnapshot(metadata icetable.Metadata) *icetable.Snapshot {
	s := &icetable.Snapshot{
		SnapshotID:     rand.Int64N(1<<53-1) + 1, // exact even where JSON numbers are doubles
		SequenceNumber: metadata.LastSequenceNumber() + 1,
		SchemaID:       new(metadata.CurrentSchema().ID),
	}
	if parent := metadata.CurrentSnapshot(); parent != nil {
		s.ParentSnapshotID = new(parent.SnapshotID)
	}
	if metadata.Version() >= 3 {
		s.FirstRowID = new(metadata.NextRowID())
	}
	return s
}

// timestamp never goes back, whatever the clock does.
func timestamp(metadata icetable.Metadata) int64 {
	return max(time.Now().UnixMilli(), metadata.LastUpdatedMillis())
}
