package commit

import (
	"context"
	"time"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/lake"
)

// Status is the committer's latest result. It is never changed.
type Status struct {
	Table          *catalog.Table
	Manifests      lake.Manifests
	Err            error // of the latest round
	Took, Interval time.Duration
	stretched      time.Duration // the least interval that the process can afford
	superseded     chan struct{}
}

// Superseded is closed when there is a newer Status.
func (s *Status) Superseded() <-chan struct{} { return s.superseded }

// Stretched is the least interval that the process can afford.
func (s *Status) Stretched() time.Duration { return s.stretched }

// publish replaces the Status with a changed copy.
func (c *Committer) publish(change func(*Status)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.status
	if change(&next); final(next.Err) {
		c.Fail(next.Err)
	}
	next.superseded = make(chan struct{})
	close(c.status.superseded)
	c.status = &next
}

// End makes a round the last, if it is called from within FlushThen. cause must be a fault.Conflict.
func (c *Committer) End(cause error) { c.publish(func(s *Status) { s.Err = cause }) }

// Status gives the latest round's result.
func (c *Committer) Status() *Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Await returns once the lake holds a bucket's log up to a sequence, or a round has failed.
func (c *Committer) Await(ctx context.Context, bucket int, sequence uint64) error {
	for {
		status := c.Status()
		switch {
		case status.Table.Log.Buckets[bucket].Offset >= sequence:
			return nil
		case status.Err != nil:
			return status.Err
		}
		select {
		case <-status.superseded:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
