package commit

import (
	"context"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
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
	fresh     int              // how many of manifests are new
	covers    map[string]cover // by data file path
}

func newSuccessor(operation icetable.Operation) *successor {
	return &successor{operation: operation, removed: make(map[*lake.File]bool), covers: make(map[string]cover)}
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

// writeDeletes writes the successor's deletions, and notes which file covers each.
func (h *head) writeDeletes(ctx context.Context, files *lake.Table, next *successor) (written []*lake.File, err error) {
	if len(next.deletions) == 0 {
		return nil, nil
	}
	// In format version 2, ingest writes one small file for each partition. Everything else is for one data file.
	groupOf := func(data *lake.File) string { return data.Path }
	if !h.vectors && next.operation != icetable.OpReplace {
		groupOf = func(data *lake.File) string { return data.Partition }
	}
	var byGroup map[string]*lake.File
	if h.vectors {
		byGroup, err = writeVectors(ctx, files, next.deletions)
	} else {
		byGroup, err = writePositionDeletes(ctx, files, next.deletions, groupOf)
	}
	if err != nil {
		return nil, err
	}
	for _, d := range next.deletions {
		next.covers[d.Data.Path] = cover{byGroup[groupOf(d.Data)], d.Positions, d.Positions.Cardinality()}
	}
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		written = append(written, byGroup[group])
	}
	return written, nil
}

func writeVectors(ctx context.Context, files *lake.Table, deletions []lake.Deletion) (map[string]*lake.File, error) {
	vectors, err := files.WriteVectors(ctx, deletions)
	byTarget := make(map[string]*lake.File, len(vectors))
	for _, v := range vectors {
		byTarget[v.Target] = v
	}
	return byTarget, err
}

func writePositionDeletes(ctx context.Context, files *lake.Table, deletions []lake.Deletion, groupOf func(*lake.File) string) (map[string]*lake.File, error) {
	groups, written := make(map[string][]lake.Deletion), make(map[string]*lake.File)
	for _, d := range deletions {
		groups[groupOf(d.Data)] = append(groups[groupOf(d.Data)], d)
	}
	var writing errgroup.Group
	var mu sync.Mutex
	writing.SetLimit(4 * runtime.GOMAXPROCS(0))
	for name, group := range groups {
		writing.Go(func() error {
			file, err := files.WritePositionDeletes(ctx, group)
			mu.Lock()
			defer mu.Unlock()
			written[name] = file
			return err
		})
	}
	return written, writing.Wait()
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
	for path, added := range next.covers {
		d := h.data[path]
		d.covers = append(slices.DeleteFunc(d.covers, func(c cover) bool { return next.removed[c.file] }), added)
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
