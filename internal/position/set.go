package position

import (
	"iter"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
)

const segmentBits = 16

// A Set is the numbers of a file's rows, in which a number's rank is its position. It is built in rising order.
//
// One roaring bitmap would hold only 2^32 numbers, and count through all its containers for each rank.
type Set struct {
	Segments []Segment
	Len      uint64
}

// A Segment is the numbers of a Set that share their high bits.
type Segment struct {
	High   uint64
	Before uint64 // how many numbers the earlier segments hold
	Low    *roaring.Bitmap
}

// Add adds a number above all others.
func (s *Set) Add(number uint64) {
	if n := len(s.Segments); n == 0 || s.Segments[n-1].High != number>>segmentBits {
		s.Segments = append(s.Segments, Segment{High: number >> segmentBits, Before: s.Len, Low: roaring.New()})
	}
	s.Segments[len(s.Segments)-1].Low.Add(uint32(uint16(number)))
	s.Len++
}

// AddExcept adds the numbers of a higher set, less those at the positions that skip reports.
func (s *Set) AddExcept(other Set, skip func(pos uint64) bool) {
	for pos, number := range other.all() {
		if !skip(pos) {
			s.Add(number)
		}
	}
}

func (s *Set) all() iter.Seq2[uint64, uint64] {
	return func(yield func(pos, number uint64) bool) {
		for _, segment := range s.Segments {
			for low, pos := segment.Low.Iterator(), segment.Before; low.HasNext(); pos++ {
				if !yield(pos, segment.High<<segmentBits|uint64(low.Next())) {
					return
				}
			}
		}
	}
}

// first is the lowest number of a set that has any.
func (s *Set) first() uint64 {
	return s.Segments[0].High<<segmentBits | uint64(s.Segments[0].Low.Minimum())
}

// segmentOf gives the segment that holds a number, or nil.
func (s *Set) segmentOf(number uint64) *Segment {
	i := sort.Search(len(s.Segments), func(i int) bool { return s.Segments[i].High >= number>>segmentBits })
	if i == len(s.Segments) || s.Segments[i].High != number>>segmentBits || !s.Segments[i].Low.Contains(uint32(uint16(number))) {
		return nil
	}
	return &s.Segments[i]
}
