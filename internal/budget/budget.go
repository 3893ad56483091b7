// Package budget divides the memory of the process, bounds what rows hold between their request and their commit,
// paces commits, and keeps the disk from filling.
package budget

import (
	"context"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frazildb/frazil/internal/fault"
)

// Patience is how long a request waits for memory. Giving up also frees requests that wait for each other.
const Patience = 3 * time.Second

// A Pool is a number of bytes that leases share.
type Pool struct {
	limit int64

	mu      sync.Mutex
	used    int64
	waiting int
	freed   chan struct{} // closed and replaced when bytes return while someone waits
}

// NewPool makes a pool of limit bytes.
func NewPool(limit int64) *Pool {
	return &Pool{limit: limit, freed: make(chan struct{})}
}

// Used is the number of bytes on lease.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Tight reports whether holders should give memory back now.
func (p *Pool) Tight() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting > 0 || p.used > p.limit/2
}

// Lease starts an empty lease.
func (p *Pool) Lease() *Lease { return &Lease{pool: p} }

// A Lease is one holder's share of a pool. It is not safe for concurrent use.
type Lease struct {
	pool *Pool
	held int64
}

// Grow takes n more bytes, waiting a little for them if need be.
func (l *Lease) Grow(ctx context.Context, n int64) error {
	p := l.pool
	if most := p.limit * 3 / 4; l.held+n > most { // so that one client that stalls cannot stop all others
		return fault.TooLarge.New("the request needs more than the %s that --memory allows one write: send less at a time",
			humanize.IBytes(uint64(most)))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used+n > p.limit {
		if err := p.await(ctx, n); err != nil {
			return err
		}
	}
	p.used += n
	l.held += n
	return nil
}

// await returns when n bytes are free. It is entered and left with mu held.
func (p *Pool) await(ctx context.Context, n int64) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	p.waiting++
	defer func() { p.waiting-- }()
	for p.used+n > p.limit {
		if ctx.Err() != nil {
			return fault.Busy.New("the write buffers are full of other requests and of rows that the lake has yet to take: nothing was applied, so send the request again")
		}
		freed := p.freed
		p.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	return nil
}

// Overdraw takes n more bytes that are in use already, so that others wait for them.
func (l *Lease) Overdraw(n int64) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.pool.used += n
	l.held += n
}

// Held is the number of bytes that the lease has.
func (l *Lease) Held() int64 { return l.held }

// Split moves n of the lease's bytes to a new lease.
func (l *Lease) Split(n int64) *Lease {
	n = min(n, l.held)
	l.held -= n
	return &Lease{pool: l.pool, held: n}
}

// Release gives all of the lease's bytes back.
func (l *Lease) Release() {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= l.held
	if l.held > 0 && p.waiting > 0 {
		close(p.freed)
		p.freed = make(chan struct{})
	}
	l.held = 0
}
