package measure

import (
	"slices"
	"sync"
	"time"
)

// A Backlog knows when the writes that the lake lacks were acknowledged.
//
// Writes that are close in time share a mark, so an age is too high by at most 10 ms or a fiftieth of the backlog's
// age, and a day without a commit leaves some hundreds of marks in a bucket.
type Backlog struct {
	mu      sync.Mutex
	buckets [][]mark // oldest first
}

type mark struct {
	first time.Time
	last  uint64 // a sequence of the log
}

// Add notes a write's last sequence in each bucket, which is 0 where it had no rows.
func (b *Backlog) Add(now time.Time, sequences []uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.buckets) < len(sequences) {
		b.buckets = append(b.buckets, nil)
	}
	for bucket, sequence := range sequences {
		if sequence == 0 {
			continue
		}
		marks := b.buckets[bucket]
		if n := len(marks) - 1; n >= 0 && (sequence <= marks[n].last || now.Sub(marks[n].first) < max(10*time.Millisecond, now.Sub(marks[0].first)/50)) {
			marks[n].last = max(marks[n].last, sequence)
		} else {
			b.buckets[bucket] = append(marks, mark{now, sequence})
		}
	}
}

// Settle forgets the writes up to each bucket's offset.
func (b *Backlog) Settle(offset func(bucket int) uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for bucket, marks := range b.buckets {
		held := offset(bucket)
		b.buckets[bucket] = slices.DeleteFunc(marks, func(m mark) bool { return m.last <= held })
	}
}

// Age is that of the oldest write, or 0 if there is none.
func (b *Backlog) Age(now time.Time) (age time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, marks := range b.buckets {
		if len(marks) > 0 {
			age = max(age, now.Sub(marks[0].first))
		}
	}
	return age
}

// Replace takes over the writes of another backlog, which must not be used again, and forgets its own.
func (b *Backlog) Replace(other *Backlog) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buckets = other.buckets
}
