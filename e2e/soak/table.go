package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/bench"
)

// The usual writers are Clients that each send BatchRows at a time.
const (
	Clients   = 2
	BatchRows = 10_000
)

// A Shape is what a table is made from.
type Shape struct {
	Name          string
	Keys          int // which count from 0
	Partitions    int // values of the column n1 to partition by, if any
	FormatVersion int
	Properties    map[string]string
}

// A Table is a streaming table and its model. A row is a function of its key and version, so the model is two bytes a key.
type Table struct {
	*client.Table
	Shape
	connection *Connection
	versions   []uint16
}

// Create makes an empty table, which Fill then brings in line with its model.
func (c *Connection) Create(t testing.TB, shape Shape) *Table {
	t.Helper()
	definition := api.TableDefinition{
		Name: shape.Name, Columns: bench.Columns(), PrimaryKey: []string{"id"}, FormatVersion: shape.FormatVersion, Properties: shape.Properties,
	}
	if shape.Partitions > 0 {
		definition.PartitionBy = []string{"n1"}
	}
	_, err := c.CreateTable(t.Context(), definition)
	require.NoError(t, err)
	return &Table{Table: c.Table(shape.Name), Shape: shape, connection: c, versions: make([]uint16, shape.Keys)}
}

// Copy writes the model's rows to a new table of the same shape.
func (tb *Table) Copy(t testing.TB, name string) *Table {
	t.Helper()
	shape := tb.Shape
	shape.Name = name
	twin := tb.connection.Create(t, shape)
	copy(twin.versions, tb.versions)
	require.NoError(t, twin.Fill(t.Context()))
	return twin
}

// Row gives the model's row of a key.
func (tb *Table) Row(key int) bench.Row {
	version := int(tb.versions[key])
	r := bench.NewRow(int64(key), uint64(version))
	if tb.Partitions > 0 {
		// Every fourth version moves to the next partition, and keys take turns at that.
		r.Longs[1] = int64((key + (version+key/tb.Partitions)/4) % tb.Partitions)
	}
	return r
}

// Fill writes the model's row of every key in order, and flushes.
func (tb *Table) Fill(ctx context.Context) error { return tb.write(ctx, tb.Keys, tb.Row) }

// Renew updates each of the first keys once, and flushes.
func (tb *Table) Renew(ctx context.Context, keys int) error { return tb.write(ctx, keys, tb.next) }

func (tb *Table) next(key int) bench.Row {
	tb.versions[key]++
	return tb.Row(key)
}

func (tb *Table) write(ctx context.Context, keys int, row func(key int) bench.Row) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for n := range Clients {
		group.Go(func() (err error) {
			batch := bench.NewBatch(min(BatchRows, keys))
			for first := n * BatchRows; first < keys && err == nil; first += Clients * BatchRows {
				for key := first; key < min(first+BatchRows, keys); key++ {
					batch.Add(row(key))
				}
				err = batch.Send(groupCtx, tb.Table)
			}
			return err
		})
	}
	err := group.Wait()
	if err == nil {
		_, err = tb.Flush(ctx)
	}
	return err
}

// A Lane is the keys below End that leave Index when divided by Of. Clients that run at once keep to lanes of their
// own, so that the model knows the order of each key's versions without a lock.
type Lane struct{ Index, Of, End int }

func (l Lane) random() int { return l.Index + l.Of*rand.N((l.End-l.Index+l.Of-1)/l.Of) }

// Updates gives a Step that updates random keys of a lane.
func (tb *Table) Updates(lane Lane, rows int) Step {
	batch := bench.NewBatch(rows)
	return func(ctx context.Context) (int, error) {
		for !batch.Full() {
			batch.Add(tb.next(lane.random()))
		}
		if err := batch.Send(ctx, tb.Table); err != nil {
			return 0, fmt.Errorf("updating %s: %w", tb.Name, err)
		}
		return rows, nil
	}
}
