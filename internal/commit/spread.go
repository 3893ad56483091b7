package commit

import (
	"cmp"
	"slices"
	"strings"
)

// spreadShare is the least share of the folding that is due which one snapshot does, so that folding keeps up.
const spreadShare = 4

// dueFolds gives the crowded partitions to fold now. They tend to grow crowded in the same round, folding writes a file for
// each of their data files, and the next round waits for it. So given how many files one round trip writes, it gives only
// the most crowded, and leaves the rest to the next rounds. Given 0, it gives all.
func (h *head) dueFolds(atOnce int) (due []string) {
	files, covers := 0, make(map[string]int)
	for partition := range h.unfolded {
		if !crowded(h.partitions[partition]) {
			delete(h.unfolded, partition)
			continue
		}
		due, files = append(due, partition), files+len(h.partitions[partition])
		for _, d := range h.partitions[partition] {
			covers[partition] = max(covers[partition], len(d.covers))
		}
	}
	if atOnce == 0 {
		return due
	}
	slices.SortFunc(due, func(a, b string) int { return cmp.Or(cmp.Compare(covers[b], covers[a]), strings.Compare(a, b)) })
	room := max(atOnce, files/spreadShare)
	for i, partition := range due {
		if room -= len(h.partitions[partition]); room < 0 {
			return due[:max(1, i)]
		}
	}
	return due
}
