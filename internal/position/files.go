package position

import (
	"math"
	"slices"
	"sort"
)

// Gone stands for the position of a row that a rewrite has dropped.
const Gone = math.MaxUint32

// A File is the map of a data file. It is never changed.
type File struct {
	Path  string
	First uint64 // no row of the file has a lower number, and no row of an earlier file has this one or a higher
	Rows  Set
	// Order names the list that gives the position for each rank in Rows. It is 0 if a rank is its own position.
	Order uint64
}

// NewFile makes the map of a file that has rows.
func NewFile(path string, rows Set) File {
	const fewRuns = 256 // bytes. A rank among many runs takes a search, and in a plain bitmap it does not
	for i, segment := range rows.Segments {
		runs := segment.Low.Clone()
		if runs.RunOptimize(); runs.GetSizeInBytes() <= fewRuns {
			rows.Segments[i].Low = runs
		}
	}
	return File{Path: path, First: rows.first(), Rows: rows}
}

// Files is a bucket's data files, by partition and in order of their numbers.
type Files map[uint32][]File

// Add adds a file whose numbers are above all others of its partition.
func (f Files) Add(partition uint32, file File) { f[partition] = append(f[partition], file) }

// Holds reports whether any file has the row.
func (f Files) Holds(ref Ref) bool {
	_, segment := f.find(ref)
	return segment != nil
}

func (f Files) find(ref Ref) (*File, *Segment) {
	files := f[ref.Partition]
	i := sort.Search(len(files), func(i int) bool { return files[i].First > ref.Number }) - 1
	if i < 0 {
		return nil, nil
	}
	return &files[i], files[i].Rows.segmentOf(ref.Number)
}

// Neighbours gives a partition's files with the given paths and the index of the first, or nil if they are not a run.
func (f Files) Neighbours(partition uint32, paths []string) (_ []File, start int) {
	files := f[partition]
	start = slices.IndexFunc(files, func(file File) bool { return file.Path == paths[0] })
	if start < 0 || start+len(paths) > len(files) {
		return nil, 0
	}
	if files = files[start:][:len(paths)]; !slices.EqualFunc(files, paths, func(file File, path string) bool { return file.Path == path }) {
		return nil, 0
	}
	return files, start
}

// Replace puts files, if any, in place of n of a partition's from start. What Locate gave earlier stays valid.
func (f Files) Replace(partition uint32, start, n int, with ...File) {
	if f[partition] = slices.Concat(f[partition][:start], with, f[partition][start+n:]); len(f[partition]) == 0 {
		delete(f, partition)
	}
}

// A Merge makes the map of a file that replaces neighbours.
type Merge struct {
	rows  Set
	order []uint32
	moved bool
}

// Add takes in the next neighbour, with its order if it has one. moves gives the new position for each old one.
func (m *Merge) Add(file File, order, moves []uint32) {
	m.rows.AddExcept(file.Rows, func(rank uint64) bool {
		if order != nil {
			rank = uint64(order[rank])
		}
		if to := moves[rank]; to != Gone {
			m.order, m.moved = append(m.order, to), m.moved || int(to) != len(m.order)
			return false
		}
		return true
	})
}

// Result gives the map of a merge that kept rows, and its order, which is nil if each rank is its own position.
func (m *Merge) Result(path string) (File, []uint32) {
	if !m.moved {
		return NewFile(path, m.rows), nil
	}
	return NewFile(path, m.rows), m.order
}
