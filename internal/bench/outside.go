package bench

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/row"
)

// This file serves workloads that send the rows by their own means.

// WriteArrow writes the rows as an Arrow stream, and empties the batch.
func (b *Batch) WriteArrow(w io.Writer) error {
	defer func() { b.rows = 0 }()
	return row.WriteStream(w, b.record())
}

// AppendJSON appends the row as an object, just as a lookup spells it.
func (r *Row) AppendJSON(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"id":`...), r.Longs[0], 10)
	for c := 1; c < longs; c++ {
		dst = strconv.AppendInt(append(dst, ',', '"', 'n', byte('0'+c), '"', ':'), r.Longs[c], 10)
	}
	for c := range r.Texts {
		dst = append(dst, ',', '"', 's', byte('1'+c), '"', ':', '"')
		dst = append(append(dst, r.Texts[c][:]...), '"')
	}
	return append(dst, '}')
}

// EachRow visits the rows of a batch that has the Columns.
func EachRow(batch arrow.RecordBatch, visit func(*Row)) {
	var r Row
	columns := batch.Columns()
	for i := range int(batch.NumRows()) {
		r = Row{}
		for c, column := range columns {
			if c < longs {
				r.Longs[c] = column.(*array.Int64).Value(i)
			} else {
				copy(r.Texts[c-longs][:], column.(*array.String).Value(i))
			}
		}
		visit(&r)
	}
}

// Freshness times probes from their ack to a snapshot, until end. The table must have the keys below keys and take
// only updates meanwhile. Each probe adds the next key, with nulls in the other columns.
func Freshness(ctx context.Context, c *client.Client, table string, keys int64, end time.Time) (_ Quantiles, probes int, _ error) {
	return measureFreshness(ctx, c, "", table, keys, end)
}

// Summarise sorts durations and gives their quantiles.
func Summarise(all []time.Duration) Quantiles { return (&samples{all: all}).quantiles() }
