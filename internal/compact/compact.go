// Package compact chooses which of a partition's data files to rewrite.
//
// Only neighbours merge, because a file owns one range of row numbers. Files merge in tiers: a file joins newer ones
// once they weigh as much as it does, so a row is rewritten about once for each doubling of its partition. A large
// file that is losing its rows quickly is left out of that until little of it is left to copy.
package compact

import (
	"slices"
	"time"
)

// A File is what the choice depends on.
type File struct {
	Rows, Deleted, Bytes int64
	Unsorted             bool // the table has a sort order, and the file has not that one
	Age                  time.Duration
}

const (
	// TargetBytes is the size that merges do not go beyond. A rewrite also holds some bytes for each row.
	TargetBytes, targetRows = 128 << 20, 4 << 20
	// SortBytes is the size from which a rewrite is sorted. A smaller output is soon merged again.
	SortBytes = 4 << 20
	// Files below this size count as this size, so that a small table ends as one file.
	smallBytes = 256 << 10
	// This many files are worth a merge by themselves, and no more than most are read for one.
	enough, most = 6, 64
	// A file is dying if it has this size, and at its pace so far would be empty at this age.
	dyingBytes, lifetime = 2 << 20, time.Minute
)

func (f File) liveBytes() int64 {
	return int64(float64(f.Bytes) * float64(f.Rows-f.Deleted) / float64(f.Rows))
}

// load is the file's part of the largest one, in bytes.
func (f File) load() int64 { return max(f.liveBytes(), (f.Rows-f.Deleted)*(TargetBytes/targetRows)) }

// wasteful files have so many dead rows that a scan does about twice the work.
func (f File) wasteful() bool { return 5*f.Deleted >= 2*f.Rows }

// Dying reports whether waiting would spare a rewrite much copying. It ends with age, even if nothing else changes.
func (f File) Dying() bool {
	return f.Bytes >= dyingBytes && f.Age >= 0 && f.Age.Seconds()*float64(f.Rows) < lifetime.Seconds()*float64(f.Deleted)
}

// A dying file is rewritten once it is spent, together with its neighbours that nearly are.
func (f File) spent() bool       { return 4*f.Deleted >= 3*f.Rows }
func (f File) nearlySpent() bool { return 5*f.Deleted >= 3*f.Rows }

// A Span is the files from Start up to End, which is not among them.
type Span struct{ Start, End int }

// Choose gives the spans of a partition's files, oldest file first, that are worth rewriting now.
func Choose(files []File) (spans []Span) {
	if len(files) > 0 && !slices.ContainsFunc(files, func(f File) bool { return f.Deleted < f.Rows }) {
		return []Span{{0, len(files)}} // however small, since no later file may come to take them along
	}
	for end := len(files); end > 0; {
		start, sum := reach(files[:end], func(f File) bool { return f.Dying() && !f.nearlySpent() })
		if span := files[start:end]; slices.ContainsFunc(span, File.Dying) && !slices.ContainsFunc(span, File.spent) {
			start, sum = reach(files[:end], File.Dying) // it is too early for those, but newer files need not wait
		}
		if end-start >= enough || (sum.wasteful() && sum.Bytes >= smallBytes) {
			spans, end = append(spans, Span{start, end}), start
		} else {
			end--
		}
	}
	return spans
}

// reach gives the start and the sum of the files that would merge with the last one. It stops at a file that waits.
func reach(files []File, waits func(File) bool) (start int, sum File) {
	end, weight, bytes := len(files), int64(0), int64(0)
	for start = end; start > 0 && end-start < most && !waits(files[start-1]); start-- {
		f := files[start-1]
		own := max(f.liveBytes(), smallBytes)
		// The newest file has no newer ones to weigh against, and one like it should still join it.
		outweighed := own <= weight || (end-start == 1 && own <= 2*weight)
		if start < end && (bytes+f.load() > TargetBytes || (!outweighed && !f.wasteful())) {
			break
		}
		weight, bytes = weight+own, bytes+f.load()
		sum = File{Rows: sum.Rows + f.Rows, Deleted: sum.Deleted + f.Deleted, Bytes: sum.Bytes + f.Bytes}
	}
	return start, sum
}

// All gives the spans whose rewriting leaves the fewest files, all sorted, and none with a deleted row.
func All(files []File) (spans []Span) {
	for start := 0; start < len(files); {
		end, bytes := start+1, files[start].load()
		for ; end < len(files) && bytes+files[end].load() <= TargetBytes; end++ {
			bytes += files[end].load()
		}
		if end-start > 1 || files[start].Deleted > 0 || files[start].Unsorted {
			spans = append(spans, Span{start, end})
		}
		start = end
	}
	return spans
}
