package budget

import (
	"math"
	"slices"
	"sync"
	"time"
)

// FileCost is what any file costs, in bytes of metadata that would cost as much.
const FileCost = 64 << 10

// A Pacer shares out how many files, and bytes of metadata, the commits of a process may write in a second. Rows
// themselves cost nothing, since a rarer commit would write them too. When the tables together want more than there is,
// those that want most are stretched to one rate, and the others keep their intervals.
type Pacer struct {
	rate int64

	mu   sync.Mutex
	busy map[any]demand
}

type demand struct {
	rate  int64
	until time.Time // when the table counts as idle
}

// NewPacer makes a pacer for so many files a second.
func NewPacer(files int64) *Pacer { return &Pacer{rate: files * FileCost, busy: make(map[any]demand)} }

// Spend notes what a table's commit has cost, and gives the least time from its start to that of the next.
func (p *Pacer) Spend(table any, cost int64, wanted time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, own := time.Now(), int64(float64(cost)/wanted.Seconds())
	delete(p.busy, table)
	rates := []int64{own}
	for other, d := range p.busy {
		if now.After(d.until) {
			delete(p.busy, other)
		} else {
			rates = append(rates, d.rate)
		}
	}
	var least time.Duration
	if level := FairLevel(rates, p.rate); own > level {
		least = time.Duration(float64(cost) / float64(max(1, level)) * float64(time.Second))
	}
	p.busy[table] = demand{own, now.Add(2*max(least, wanted) + time.Second)}
	return least
}

// FairLevel is the size to which the largest of sizes must be cut for all to fit in limit. It reorders sizes.
func FairLevel(sizes []int64, limit int64) int64 {
	slices.Sort(sizes)
	for i, size := range sizes {
		if level := limit / int64(len(sizes)-i); size > level {
			return level
		}
		limit -= size
	}
	return math.MaxInt64
}
