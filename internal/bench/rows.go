package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/row"
)

// A row is a long key, six longs and three short strings.
const (
	longs, texts, textBytes = 7, 3, 18
	rowBytes                = 8*longs + texts*textBytes
)

func columns() []api.Column {
	all := []api.Column{{Name: "id", Type: api.Primitive("long")}}
	for i := 1; i < longs; i++ {
		all = append(all, api.Column{Name: fmt.Sprint("n", i), Type: api.Primitive("long")})
	}
	for i := 1; i <= texts; i++ {
		all = append(all, api.Column{Name: fmt.Sprint("s", i), Type: api.Primitive("string")})
	}
	return all
}

// A generator fills one batch with new random values again and again.
type generator struct {
	random  *rand.Rand
	numbers [longs][]int64
	text    [texts][]byte
	batch   arrow.RecordBatch // over numbers and text
	body    bytes.Buffer
}

func newGenerator(rows int) *generator {
	g := &generator{random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))}
	offsets := make([]int32, rows+1)
	for i := range offsets {
		offsets[i] = int32(i * textBytes)
	}
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, c := range columns() {
		t := arrow.PrimitiveTypes.Int64
		buffers := []*memory.Buffer{nil}
		if i < longs {
			g.numbers[i] = make([]int64, rows)
			buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(g.numbers[i])))
		} else {
			t, g.text[i-longs] = arrow.BinaryTypes.String, make([]byte, rows*textBytes)
			buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(g.text[i-longs]))
		}
		fields = append(fields, arrow.Field{Name: c.Name, Type: t, Nullable: i > 0})
		arrays = append(arrays, array.MakeFromData(array.NewData(t, rows, buffers, nil, 0, 0)))
	}
	g.batch = array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows))
	return g
}

// atRandom gives rows with uniformly random keys. Their numbers have 8 to 48 random bits, and their text is random.
func (g *generator) atRandom(keys int64) arrow.RecordBatch {
	for i := range g.numbers[0] {
		g.numbers[0][i] = g.random.Int64N(keys)
	}
	for c := 1; c < longs; c++ {
		for i := range g.numbers[c] {
			g.numbers[c][i] = int64(g.random.Uint64() >> (64 - 8*c))
		}
	}
	for _, text := range g.text {
		var bits uint64
		for i := range text {
			if i%16 == 0 {
				bits = g.random.Uint64()
			}
			text[i], bits = 'a'+byte(bits&15), bits>>4
		}
	}
	return g.batch
}

// inOrder gives rows with the keys from first, and below end.
func (g *generator) inOrder(first, end int64) arrow.RecordBatch {
	g.atRandom(1)
	for i := range g.numbers[0] {
		g.numbers[0][i] = first + int64(i)
	}
	return g.batch.NewSlice(0, min(g.batch.NumRows(), end-first))
}

func (g *generator) send(ctx context.Context, table *client.Table, batch arrow.RecordBatch) error {
	g.body.Reset()
	if err := row.WriteStream(&g.body, batch); err != nil {
		return err
	}
	_, err := table.Write(ctx, client.Arrow, g.body.Bytes(), client.WriteOptions{})
	return err
}

// parquetRate appends rows that are already in memory to files with the lake's settings, on every core.
func parquetRate(ctx context.Context, rows int, duration time.Duration) (rate float64, threads int, _ error) {
	const fileRows = 500_000
	batches := make([]arrow.RecordBatch, max(1, 100_000/rows))
	for i := range batches {
		batches[i] = newGenerator(rows).atRandom(1 << 20)
	}
	var written atomic.Int64
	threads = runtime.GOMAXPROCS(0)
	began := time.Now()
	err := inParallel(ctx, threads, func(ctx context.Context) (err error) {
		for err == nil && time.Since(began) < duration {
			n := max(1, fileRows/rows)
			err = errors.Join(writeParquet(batches, n), ctx.Err())
			written.Add(int64(n * rows))
		}
		return err
	})
	return float64(written.Load()) / time.Since(began).Seconds(), threads, err
}

func writeParquet(batches []arrow.RecordBatch, n int) (err error) {
	file, err := os.CreateTemp("", "frazil-bench-*.parquet")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	out, err := lake.NewParquetWriter(file, batches[0].Schema())
	if err != nil {
		return err
	}
	for i := 0; i < n && err == nil; i++ {
		err = out.WriteBuffered(batches[i%len(batches)])
	}
	return errors.Join(err, out.Close())
}
