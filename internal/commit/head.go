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

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
)

// head is what the committer remembers of the current snapshot.
type head struct {
	lake      *lake.Table
	manifests lake.Manifests
	data      map[string]*lake.File      // by path
	vectors   map[string]*lake.Positions // by data file path; nil in format version 2
}

func newHead(ctx context.Context, files *lake.Table, metadata icetable.Metadata, manifests lake.Manifests) (_ *head, err error) {
	h := &head{lake: files, manifests: manifests, data: make(map[string]*lake.File)}
	for _, file := range manifests.Data() {
		h.data[file.Path] = file
	}
	if metadata.Version() >= 3 {
		h.vectors, err = files.ReadDeletes(ctx, manifests.Deletes())
	}
	return h, err
}

// A successor is the next snapshot, with its files written. Its snapshot is nil if the flushes change no row.
type successor struct {
	snapshot      *icetable.Snapshot
	manifests     lake.Manifests
	data, deletes []*lake.File
	removed       []lake.Entry // the vectors that deletes replace
	vectors       map[string]*lake.Positions
}

func (h *head) advance(next *successor) {
	if next.snapshot == nil {
		return
	}
	h.manifests = next.manifests
	for _, file := range next.data {
		h.data[file.Path] = file
	}
	maps.Copy(h.vectors, next.vectors)
}

func (h *head) prepare(ctx context.Context, metadata icetable.Metadata, flushes []*lake.Flush) (*successor, error) {
	next := &successor{}
	deleted, err := h.unite(flushes, next)
	if err != nil || len(next.data)+len(deleted) == 0 {
		return next, err
	}
	if h.vectors == nil {
		next.deletes, err = h.writePositionDeletes(ctx, deleted)
	} else if len(deleted) > 0 {
		next.deletes, err = h.writeVectors(ctx, deleted, next)
	}
	if err != nil {
		return nil, err
	}
	next.snapshot = newSnapshot(metadata)
	data, keptData := plan(h.manifests, lake.Draft{Added: next.data}, nil)
	deletes, keptDeletes := plan(h.manifests, lake.Draft{Deletes: true, Added: next.deletes}, func(f *lake.File) bool {
		return next.vectors[f.Target] != nil
	})
	next.removed = deletes.Deleted
	drafts := slices.DeleteFunc([]lake.Draft{data, deletes}, func(d lake.Draft) bool { return len(d.Added) == 0 })
	next.manifests, err = h.lake.WriteManifests(ctx, next.snapshot, drafts, append(keptData, keptDeletes...))
	return next, err
}

// unite gathers the flushes' files into next, and gives their deletes with one Deletion for each data file.
func (h *head) unite(flushes []*lake.Flush, next *successor) (deleted []lake.Deletion, _ error) {
	byPath := make(map[string]*lake.Positions)
	for _, f := range flushes {
		next.data = append(next.data, f.Files...)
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
		deleted = append(deleted, lake.Deletion{Data: h.data[path], Positions: byPath[path]})
	}
	return deleted, nil
}

// writePositionDeletes writes one small file for each partition that loses rows.
func (h *head) writePositionDeletes(ctx context.Context, deleted []lake.Deletion) ([]*lake.File, error) {
	byPartition := make(map[string][]lake.Deletion)
	for _, d := range deleted {
		byPartition[d.Data.Partition] = append(byPartition[d.Data.Partition], d)
	}
	files := make([]*lake.File, len(byPartition))
	var group errgroup.Group
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	for i, key := range slices.Sorted(maps.Keys(byPartition)) {
		group.Go(func() (err error) {
			files[i], err = h.lake.WritePositionDeletes(ctx, byPartition[key])
			return err
		})
	}
	return files, group.Wait()
}

// writeVectors writes for each data file that loses rows a vector of all that it has ever lost.
func (h *head) writeVectors(ctx context.Context, deleted []lake.Deletion, next *successor) ([]*lake.File, error) {
	next.vectors = make(map[string]*lake.Positions, len(deleted))
	for _, d := range deleted {
		if earlier := h.vectors[d.Data.Path]; earlier != nil {
			d.Positions.Or(earlier)
		}
		next.vectors[d.Data.Path] = d.Positions
	}
	return h.lake.WriteVectors(ctx, deleted)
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
