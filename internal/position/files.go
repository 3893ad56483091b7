package position

import (
	"fmt"
	"slices"
	"sort"
)

// A File is a data file whose rows are in the order of their numbers. It is never changed.
type File struct {
	Path  string
	First uint64 // no row of the file has a lower number, and no row of an earlier file has this one or a higher
	Rows  Set
}

// NewFile makes the map of a file that has rows.
func NewFile(path string, rows Set) File { return File{Path: path, First: rows.first(), Rows: rows} }

// Files is a bucket's data files, by partition and in order of their numbers.
type Files map[uint32][]File

// Add adds a file whose numbers are above all others of its partition.
func (f Files) Add(partition uint32, file File) { f[partition] = append(f[partition], file) }

// Locate finds the file and position of a row.
func (f Files) Locate(ref Ref) (path string, pos uint64, found bool) {
	file, segment := f.find(ref)
	if segment == nil {
		return "", 0, false
	}
	return file.Path, segment.Before + segment.Low.Rank(uint32(uint16(ref.Number))) - 1, true
}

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

// Merge replaces neighbouring files with one that holds their rows in order, less the positions that dropped reports
// for each. If no row is left, nothing replaces them.
func (f Files) Merge(paths []string, dropped func(input int, pos uint64) bool, merged string) error {
	for partition, files := range f {
		start := slices.IndexFunc(files, func(file File) bool { return file.Path == paths[0] })
		if start < 0 || start+len(paths) > len(files) {
			continue
		}
		var rows Set
		for i, path := range paths {
			if files[start+i].Path != path {
				return fmt.Errorf("%s is not the neighbour of %s", path, paths[0])
			}
			rows.AddExcept(files[start+i].Rows, func(pos uint64) bool { return dropped(i, pos) })
		}
		var replacement []File
		if rows.Len > 0 {
			replacement = []File{NewFile(merged, rows)}
		}
		if f[partition] = slices.Replace(files, start, start+len(paths), replacement...); len(f[partition]) == 0 {
			delete(f, partition)
		}
		return nil
	}
	return fmt.Errorf("the bucket has no run of files from %s", paths[0])
}
