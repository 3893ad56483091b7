package position

import (
	"iter"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
)

const segmentBits = 16

// A Set is the numbers of a file's rows. It is built in rising order.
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
	s.last(number).Add(uint32(uint16(number)))
	s.Len++
}

// AddRange adds n consecutive numbers above all others.
func (s *Set) AddRange(first, n uint64) {
	for n > 0 {
		low := uint64(uint16(first))
		step := min(n, 1<<segmentBits-low)
		s.last(first).AddRange(low, low+step)
		s.Len, first, n = s.Len+step, first+step, n-step
	}
}

// last gives the segment for a number above all others.
func (s *Set) last(number uint64) *roaring.Bitmap {
	if n := len(s.Segments); n == 0 || s.Segments[n-1].High != number>>segmentBits {
		s.Segments = append(s.Segments, Segment{High: number >> segmentBits, Before: s.Len, Low: roaring.New()})
	}
	return s.Segments[len(s.Segments)-1].Low
}

// AddExcept adds the numbers of a higher set, less those of the ranks that skip reports.
func (s *Set) AddExcept(other Set, skip func(rank uint64) bool) {
	for rank, number := range other.all() {
		if !skip(rank) {
			s.Add(number)
		}
	}
}

func (s *Set) all() iter.Seq2[uint64, uint64] {
	return func(yield func(rank, number uint64) bool) {
		for _, segment := range s.Segments {
			for low, rank := segment.Low.Iterator(), segment.Before; low.HasNext(); rank++ {
				if !yield(rank, segment.High<<segmentBits|uint64(low.Next())) {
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
