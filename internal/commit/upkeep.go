package commit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazildb/frazil/internal/compact"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
)

// In format version 2, a partition's deletes are folded before any data file has more than maxCovers delete files to
// read. Folding leaves a data file at most keptCovers, of falling sizes, so that the large one is seldom rewritten.
const maxCovers, keptCovers = 9, 3

// Plan chooses rewrites among the files of the head. One caller at a time may be between Plan and Replace.
func (c *Committer) Plan(choose func([]compact.File) []compact.Span) (rewrites []*lake.Rewrite) {
	c.round.Lock()
	defer c.round.Unlock()
	if c.Status().Err != nil {
		return nil
	}
	for _, run := range c.runs() {
		files := make([]compact.File, len(run))
		for i, d := range run {
			files[i] = compact.File{Rows: d.Rows, Deleted: d.deletedRows(), Bytes: d.Size}
		}
		for _, span := range choose(files) {
			rewrite := &lake.Rewrite{}
			for _, d := range run[span.Start:span.End] {
				rewrite.Inputs = append(rewrite.Inputs, lake.Input{Entry: d.Entry, Dropped: union(d.covers)})
			}
			rewrites = append(rewrites, rewrite)
		}
	}
	slices.SortStableFunc(rewrites, func(a, b *lake.Rewrite) int { return len(b.Inputs) - len(a.Inputs) })
	return rewrites
}

// runs gives each partition's data files in an order in which neighbours may merge.
func (c *Committer) runs() (runs [][]*dataFile) {
	if c.Keyed {
		for _, source := range c.Sources {
			for _, paths := range source.Runs() {
				var run []*dataFile
				for _, path := range paths {
					run = append(run, c.head.data[path])
				}
				runs = append(runs, run)
			}
		}
		return runs
	}
	// An append table's rows have no numbers, so any order serves.
	for _, run := range c.head.byPartition() {
		slices.SortFunc(run, func(a, b *dataFile) int { return cmp.Or(cmp.Compare(b.Size, a.Size), strings.Compare(a.Path, b.Path)) })
		runs = append(runs, run)
	}
	return runs
}

func (h *head) byPartition() map[string][]*dataFile {
	partitions := make(map[string][]*dataFile)
	for _, d := range h.data {
		partitions[d.Partition] = append(partitions[d.Partition], d)
	}
	return partitions
}

// ErrBehind means that a rewrite was certainly not committed, because a flush is waiting that names its inputs.
var ErrBehind = fault.Unavailable.New("commits are failing")

// Replace commits finished rewrites. Rows that were deleted while they ran are deleted from their outputs.
func (c *Committer) Replace(ctx context.Context, rewrites []*lake.Rewrite) error {
	c.round.Lock()
	defer c.round.Unlock()
	if c.Status().Err != nil {
		return ErrBehind
	}
	return c.replace(ctx, rewrites)
}

// replace commits rewrites, and any folding that is due. No flush may be outstanding.
func (c *Committer) replace(ctx context.Context, rewrites []*lake.Rewrite) error {
	next := c.head.replace(rewrites)
	if len(next.removed) == 0 {
		return nil
	}
	table, err := c.commitSuccessor(ctx, next, nil)
	if err != nil {
		return err
	}
	for i := 0; i < len(rewrites) && c.Keyed && err == nil; i++ {
		if failed := c.Sources[c.Lake.BucketOf(rewrites[i].Inputs[0].File)].Replaced(rewrites[i]); failed != nil {
			err = fault.Conflict.New("%w", failed) // only a recovery can bring the bucket's maps up to the lake now
		}
	}
	c.publish(func(s *Status) { s.Table, s.Manifests, s.Err = table, c.head.manifests, err })
	return err
}

// replace plans a snapshot of upkeep, which changes no row.
func (h *head) replace(rewrites []*lake.Rewrite) *successor {
	next, rewritten := newSuccessor(icetable.OpReplace), make(map[string]bool)
	for _, r := range rewrites {
		for _, in := range r.Inputs {
			next.removed[in.File], rewritten[in.Partition] = true, true
			for _, c := range h.data[in.Path].covers {
				next.removed[c.file] = true
			}
		}
		if r.Output != nil {
			next.added = append(next.added, r.Output)
			next.deleteRows(r.Output, r.Carry(func(in lake.Input) *lake.Positions { return union(h.data[in.Path].covers) }), nil)
		}
	}
	if h.vectors {
		return next
	}
	// A delete file that spans data files goes when any of them does, or the totals would count its dangling rows.
	partitions := h.byPartition()
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		if files := partitions[partition]; rewritten[partition] || crowded(files) {
			for _, d := range files {
				if !next.removed[d.File] {
					next.fold(d)
				}
			}
		}
	}
	return next
}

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
