// Package position maps the row numbers of one bucket to places in data files.
//
// Each version of a row takes its partition's next number. A data file owns one range of numbers and knows which
// of them it holds, so a file can be replaced without touching the entry of any key.
package position

import "slices"

// A Ref names one version of a row.
type Ref struct {
	Partition uint32
	Number    uint64
}

// A Partition is a partition's values and the next number that it deals.
type Partition struct {
	Values string
	Next   uint64
}

// A Counter deals row numbers.
type Counter struct {
	partitions []Partition
	ids        map[string]uint32
	last       uint32
}

// NewCounter continues from what Partitions gave.
func NewCounter(partitions []Partition) *Counter {
	c := &Counter{partitions: slices.Clone(partitions), ids: make(map[string]uint32)}
	for id, p := range partitions {
		c.ids[p.Values] = uint32(id)
	}
	return c
}

// Take deals n consecutive numbers of the partition with the given values, and returns the first.
func (c *Counter) Take(values []byte, n uint64) Ref {
	if len(c.partitions) == 0 || c.partitions[c.last].Values != string(values) {
		id, known := c.ids[string(values)]
		if !known {
			id = uint32(len(c.partitions))
			c.partitions = append(c.partitions, Partition{Values: string(values)})
			c.ids[c.partitions[id].Values] = id
		}
		c.last = id
	}
	p := &c.partitions[c.last]
	p.Next += n
	return Ref{Partition: c.last, Number: p.Next - n}
}

// Values gives a partition's values.
func (c *Counter) Values(partition uint32) string { return c.partitions[partition].Values }

// Partitions copies the counter's state.
func (c *Counter) Partitions() []Partition { return slices.Clone(c.partitions) }
