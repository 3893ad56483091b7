package catalog

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
)

// Log is a streaming table's ties to its log.
type Log struct {
	Incarnation string   `json:"incarnation"`
	Layout      int      `json:"layout"`
	LastEpoch   uint64   `json:"last-epoch"` // epochs are dealt table-wide, so one names an owner of one bucket
	Buckets     []Bucket `json:"buckets"`
	Restarted   bool     `json:"restarted,omitempty"` // the log began when the table had rows already
}

// A Bucket is one bucket's owner, and the sequence up to which the lake holds its log.
type Bucket struct {
	Epoch  uint64 `json:"epoch"`
	Offset uint64 `json:"offset"`
}

// NewLog is the state of a log that nothing has been written to.
func NewLog(buckets int) *Log {
	var incarnation [8]byte
	_, _ = rand.Read(incarnation[:]) // it never fails
	return &Log{Incarnation: hex.EncodeToString(incarnation[:]), Buckets: make([]Bucket, buckets)}
}

// changeLog runs change on the present state of a streaming table, whose Log it may edit, while no one else can.
func (c *Catalog) changeLog(ctx context.Context, table Record, change func(*Table) (*Table, error)) (*Table, error) {
	record, unlock, err := c.follow(table.UUID)
	if err != nil {
		return nil, err
	}
	defer unlock()
	current, err := c.load(ctx, record)
	if err != nil {
		return nil, err
	}
	return change(new(*current)) // the cache may hold current
}

// follow locks a table under whatever name it has by now.
func (c *Catalog) follow(id uuid.UUID) (_ Record, unlock func(), _ error) {
	record, err := c.recordOf(id)
	for err == nil {
		locked := record.Name
		unlock = c.lock(locked)
		if record, err = c.recordOf(id); err == nil && slices.Equal(record.Name, locked) {
			return record, unlock, nil
		}
		unlock()
	}
	return record, nil, err
}

// save stores a table's record, whose metadata has not changed.
func (c *Catalog) save(t *Table) (*Table, error) {
	if err := c.apply(edit{inTables, keyOf(t.Name), t.Record}); err != nil {
		return nil, fmt.Errorf("store %s in the catalog: %w", t.Name, err)
	}
	return t, nil
}

// Claim deals a new epoch for each bucket. Flushes of earlier owners are refused from now on.
func (c *Catalog) Claim(ctx context.Context, table Record) (*Table, error) {
	return c.changeLog(ctx, table, func(t *Table) (*Table, error) {
		// Order comes from the counter alone. The clock only keeps a catalog restored from a backup from dealing a number twice.
		t.Log.LastEpoch = max(t.Log.LastEpoch, uint64(max(0, time.Now().UnixMilli())))
		for i := range t.Log.Buckets {
			t.Log.LastEpoch++
			t.Log.Buckets[i].Epoch = t.Log.LastEpoch
		}
		return c.save(t)
	})
}

// SetPaused records whether a streaming table is paused.
func (c *Catalog) SetPaused(ctx context.Context, table Record, paused bool) error {
	_, err := c.changeLog(ctx, table, func(t *Table) (*Table, error) {
		t.Paused = paused
		return c.save(t)
	})
	return err
}

// RestartLog ties a table to a new, empty log.
func (c *Catalog) RestartLog(ctx context.Context, table Record) error {
	_, err := c.changeLog(ctx, table, func(t *Table) (*Table, error) {
		t.Log = NewLog(len(t.Log.Buckets))
		t.Log.Restarted = true
		return c.save(t)
	})
	return err
}

// CommitFlushes advances offsets over flushes, in one step with the commit that build gives for the table's present
// metadata and the advanced Log. Without updates, only the offsets move.
func (c *Catalog) CommitFlushes(ctx context.Context, table Record, flushes []*lake.Flush, build func(icetable.Metadata, *Log) Commit) (*Table, error) {
	return c.changeLog(ctx, table, func(t *Table) (*Table, error) {
		for _, f := range flushes {
			bucket := &t.Log.Buckets[f.Bucket]
			if f.Epoch != bucket.Epoch || f.From != bucket.Offset {
				return nil, fault.Conflict.New("bucket %d has epoch %d and offset %d, so a flush of epoch %d from %d is stale",
					f.Bucket, bucket.Epoch, bucket.Offset, f.Epoch, f.From)
			}
			bucket.Offset = f.To
		}
		commit := build(t.Metadata, t.Log)
		if len(commit.Updates) == 0 {
			return c.save(t)
		}
		next, err := applyCommit(t, commit)
		if err != nil {
			return nil, err
		}
		d, err := c.draftTable(&t.Record, t.Record, next, t.extras)
		if err != nil {
			return nil, err
		}
		return c.publishTable(ctx, d)
	})
}
