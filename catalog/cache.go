package catalog

import (
	"sync"

	"github.com/google/uuid"
)

// maxCached bounds the metadata files of plain tables that are kept, in bytes. Parsed, they take a few times as much.
const maxCached = 16 << 20

// A cache keeps tables' latest metadata, which saves reading it again. A streaming table's is in use, and always stays.
type cache struct {
	mu     sync.Mutex
	tables map[uuid.UUID]*Table
	bytes  int
}

func weight(t *Table) int {
	if t == nil || t.Log != nil {
		return 0
	}
	return len(t.JSON)
}

// get gives the state that a record names, or nil.
func (c *cache) get(record Record) *Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tables[record.UUID]; t != nil && t.MetadataLocation == record.MetadataLocation {
		return &Table{Record: record, Metadata: t.Metadata, JSON: t.JSON, extras: t.extras}
	}
	return nil
}

// put keeps a table's new state.
func (c *cache) put(t *Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keep(t)
}

// offer keeps a state that was read, unless a commit has overtaken it.
func (c *cache) offer(t *Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.tables[t.UUID]; known == nil || known.Version < t.Version {
		c.keep(t)
	}
}

func (c *cache) keep(t *Table) {
	if c.tables == nil {
		c.tables = make(map[uuid.UUID]*Table)
	}
	c.remove(t.UUID)
	c.bytes += weight(t)
	for id, other := range c.tables { // in random order
		if c.bytes <= maxCached {
			break
		}
		if other.Log == nil {
			c.remove(id)
		}
	}
	c.tables[t.UUID] = t
}

func (c *cache) forget(id uuid.UUID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(id)
}

func (c *cache) remove(id uuid.UUID) {
	c.bytes -= weight(c.tables[id])
	delete(c.tables, id)
}
