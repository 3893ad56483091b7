package bench

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// parquetRate appends rows that are already in memory to files with the lake's settings, on every core.
func parquetRate(ctx context.Context, rows int, duration time.Duration) (rate float64, threads int, _ error) {
	const fileRows = 500_000
	batches := make([]arrow.RecordBatch, max(1, 100_000/rows))
	for i := range batches {
		batches[i] = NewBatch(rows).atRandom(1 << 20).record()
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
	properties := parquet.NewWriterProperties(parquet.WithDictionaryDefault(false), parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1))
	// The wrapper hides Close from the writer.
	out, err := pqarrow.NewFileWriter(batches[0].Schema(), struct{ io.Writer }{file}, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	for i := 0; i < n && err == nil; i++ {
		err = out.WriteBuffered(batches[i%len(batches)])
	}
	return errors.Join(err, out.Close())
}
