package position

import (
	"math/bits"
	"slices"
)

// A Locator finds rows in Files, and quickly if they come in rising order. The Files must not change meanwhile.
type Locator struct {
	Files   Files
	last    Ref
	file    *File
	segment *Segment
	rank    uint64 // of last, which segment holds
}

// Locate finds the file of a row, or nil, and the row's rank there.
func (l *Locator) Locate(ref Ref) (_ *File, rank uint64) {
	low := uint64(uint16(ref.Number))
	if s := l.segment; s != nil && ref.Partition == l.last.Partition && ref.Number > l.last.Number && ref.Number>>segmentBits == s.High && s.Low.Contains(uint32(low)) {
		l.rank += s.Low.CardinalityInRange(uint64(uint16(l.last.Number)), low)
	} else if l.file, l.segment = l.Files.find(ref); l.segment != nil {
		l.rank = l.segment.Before + l.segment.Low.Rank(uint32(low)) - 1
	} else {
		return nil, 0
	}
	l.last = ref
	return l.file, l.rank
}

// A Tagged is a row, and someone's number for it.
type Tagged struct {
	Ref
	Tag int
}

// Sort orders rows by partition and number. Many are sorted by their digits, which is quicker than comparing them.
func Sort(rows []Tagged) {
	const digitBits, few = 11, 500
	if len(rows) < few {
		slices.SortFunc(rows, func(a, b Tagged) int {
			if a.Partition != b.Partition {
				return int(a.Partition) - int(b.Partition)
			}
			return int(a.Number - b.Number)
		})
		return
	}
	var differing [2]uint64 // the bits that are not the same in all numbers, and in all partitions
	for _, r := range rows {
		differing[0], differing[1] = differing[0]|(r.Number^rows[0].Number), differing[1]|uint64(r.Partition^rows[0].Partition)
	}
	from, to := rows, make([]Tagged, len(rows))
	for part, mask := range differing {
		for shift := 0; shift < bits.Len64(mask); shift += digitBits {
			digit := func(r *Tagged) uint64 {
				if part == 0 {
					return r.Number >> shift % (1 << digitBits)
				}
				return uint64(r.Partition) >> shift % (1 << digitBits)
			}
			var starts [1<<digitBits + 1]int
			for i := range from {
				starts[digit(&from[i])+1]++
			}
			for d := range 1 << digitBits {
				starts[d+1] += starts[d]
			}
			for i := range from {
				d := digit(&from[i])
				to[starts[d]], starts[d] = from[i], starts[d]+1
			}
			from, to = to, from
		}
	}
	copy(rows, from)
}
