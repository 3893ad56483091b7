package writer

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/lake"
)

// A Legacy is what a writer leaves to the next one of its bucket, which then has nothing to recover. That is how a table
// changes its schema without losing the rows that it has in memory.
type Legacy struct{ from *Writer }

// Bequeath is Close, but keeps the hot tier for the next writer. It gives nil unless the lake has every change.
func (w *Writer) Bequeath() *Legacy {
	w.Stop()
	w.background.Wait()
	if w.cut != nil || len(w.pending.partitions)+len(w.pending.deleted) > 0 || !w.Hot.Unpin() {
		w.Close()
		return nil
	}
	w.pending.release()
	return &Legacy{w}
}

// Hot is the bucket's hot tier, which whoever does not pass the Legacy to Open must close.
func (l *Legacy) Hot() *hottier.Bucket { return l.from.Hot }

// inherit takes the place of resume. It gives the files that are still to be indexed, and what planHints needs.
func (w *Writer) inherit(from *Writer, data []*lake.File) (queue []unindexed, hadIndexes map[int]bool, _ error) {
	unmapped := make(map[string]bool)
	for _, file := range data {
		unmapped[file.Path] = true
	}
	mapped := 0
	for _, files := range from.maps.files {
		for _, file := range files {
			delete(unmapped, file.Path)
			mapped++
		}
	}
	if from.pending.from != w.Offset || mapped != len(data) || len(unmapped) > 0 {
		return nil, nil, errors.New("the table's files have changed since its writers stopped")
	}
	w.counter, w.kept = from.counter, from.kept
	w.maps.files, w.maps.partitions, w.maps.nextOrder = from.maps.files, from.maps.partitions, from.maps.nextOrder
	w.saved.paths, w.saved.rewritten = from.saved.paths, from.saved.rewritten
	w.unpurged.Store(from.unpurged.Load())
	if rebuild := from.rebuild.Load(); rebuild != nil {
		w.rebuild.Store(rebuild)
		queue = slices.SortedFunc(maps.Values(rebuild.files), func(a, b unindexed) int { return cmp.Compare(b.Rows, a.Rows) })
	}
	return queue, from.wholeIndexes(), nil
}
