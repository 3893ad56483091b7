package bench

import (
	"bytes"
	"io"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/intake"
	"github.com/frazildb/frazil/internal/merge"
	"github.com/frazildb/frazil/internal/pages"
	"github.com/frazildb/frazil/internal/position"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

const stageRows, stageKeys = 10_000, 2_500_000 // a request, and a bucket of ten million keys

// stages has one request's rows in the forms that they pass through.
type stages struct {
	schema      *row.Schema
	arrow, json []byte
	rows        [][]byte
}

// BenchmarkStages times each stage of a row's way by itself, on one core and without any system call.
func BenchmarkStages(b *testing.B) {
	schema, err := intake.SchemaOf(api.TableDefinition{Columns: Columns(), PrimaryKey: []string{"id"}})
	require.NoError(b, err)
	var body bytes.Buffer
	require.NoError(b, row.WriteStream(&body, NewBatch(stageRows).atRandom(stageKeys).record()))
	s := &stages{schema: schema, arrow: body.Bytes()}
	encoder := codec.NewEncoder(schema.Type)
	require.NoError(b, codec.Decode(bytes.NewReader(s.arrow), schema, codec.Options{Format: codec.Arrow}, func(w *row.Write) error {
		s.rows = append(s.rows, schema.Join(nil, w.Values))
		s.json = append(encoder.Append(s.json, s.rows[len(s.rows)-1]), '\n')
		return nil
	}))
	for _, stage := range []struct {
		name    string
		prepare func(*testing.B) func() error
	}{
		{"decode-arrow", s.decode(codec.Arrow, s.arrow)}, {"decode-json", s.decode(codec.JSON, s.json)}, {"hot-tier", s.hotTier}, {"aggregate", s.aggregate},
		{"log-message", s.logMessage}, {"parquet-snappy", s.write(pages.Snappy)}, {"parquet-zstd", s.write(pages.Zstd)}, {"parquet-read", s.read},
		{"parquet-copy", s.copy}, {"locate", s.locate}, {"position-deletes", s.deletes},
	} {
		b.Run(stage.name, func(b *testing.B) {
			run := stage.prepare(b)
			var before, after runtime.MemStats
			for runtime.ReadMemStats(&before); b.Loop(); {
				require.NoError(b, run())
			}
			runtime.ReadMemStats(&after)
			rows := float64(b.N * stageRows)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/rows, "ns/row")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/rows, "B/row")
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/rows, "allocs/row")
		})
	}
}

// decode also finds each row's bucket and key, and packs it.
func (s *stages) decode(format codec.Format, body []byte) func(*testing.B) func() error {
	return func(*testing.B) func() error {
		return func() error {
			var batch writer.Batch
			var r writer.Record
			return codec.Decode(bytes.NewReader(body), s.schema, codec.Options{Format: format}, func(w *row.Write) error {
				r.Ordinal, r.Key = uint32(s.schema.BucketOf(w.Values)), s.schema.KeyOf(r.Key[:0], w.Values)
				batch.Add(&r, s.schema.Type, w.Values)
				return nil
			})
		}
	}
}

// hotTier reads and replaces the rows of random keys.
func (s *stages) hotTier(b *testing.B) func() error {
	store, err := hottier.Open(hottier.Config{Dir: b.TempDir(), Memory: budget.Divide(4 << 30), IdleAfter: time.Hour, Logger: slog.Default()})
	require.NoError(b, err)
	bucket, id := store.Bucket(uuid.New(), 0, 0, hottier.Owner{}), s.schema.Fields[0]
	b.Cleanup(func() {
		bucket.Close()
		require.NoError(b, store.Close())
	})
	keys := make([][]byte, hottier.Ahead)
	replace := func(n int, next func() int64) {
		bucket.Update(func(hot hottier.Change) {
			var value [8]byte
			for range n / len(keys) {
				for i := range keys {
					keys[i] = id.AppendKey(keys[i][:0], id.AppendInteger(value[:0], next()))
				}
				bucket.Prefetch(hottier.Rows, keys)
				for _, key := range keys {
					e, _ := bucket.Get(key)
					hot.Put(key, hottier.Entry{Ref: e.Ref, Row: s.rows[0]})
				}
			}
		})
	}
	var last int64
	replace(stageKeys, func() int64 { last++; return last - 1 })
	return func() error {
		replace(stageRows, func() int64 { return rand.Int64N(stageKeys) })
		return nil
	}
}

func (s *stages) aggregate(b *testing.B) func() error {
	engine, err := merge.New(s.schema, merge.Rules{Kind: merge.Aggregate, Aggregates: map[string]string{"n1": "sum", "n2": "sum", "n3": "sum", "n4": "sum", "n5": "sum", "n6": "sum"}})
	require.NoError(b, err)
	merger := engine.NewMerger()
	return func() (err error) {
		for i := 0; i < len(s.rows) && err == nil; i++ {
			_, err = merger.Merge(s.rows[0], nil, &merge.Write{Row: s.rows[i]})
		}
		return err
	}
}

// logMessage encodes each update's row before and after.
func (s *stages) logMessage(*testing.B) func() error {
	changes := row.NewChanges(s.schema.Type)
	var body []byte
	return func() error {
		changes.Reset()
		for _, r := range s.rows {
			changes.Append(row.UpdateBefore, r)
			changes.Append(row.UpdateAfter, r)
		}
		body = changes.AppendStream(body[:0], "", "")
		return nil
	}
}

func (s *stages) newWriter(out io.Writer, codec pages.Codec) *pages.Writer {
	return pages.NewWriter(out, s.schema.Type, pages.Options{Codec: codec, PageBytes: 8 << 10, GroupBytes: 64 << 20, GroupRows: stageRows})
}

func (s *stages) writeTo(out io.Writer, codec pages.Codec) (err error) {
	w := s.newWriter(out, codec)
	for i := 0; i < len(s.rows) && err == nil; i++ {
		err = w.Add(s.rows[i])
	}
	if err == nil {
		_, err = w.Close()
	}
	return err
}

func (s *stages) write(codec pages.Codec) func(*testing.B) func() error {
	return func(*testing.B) func() error { return func() error { return s.writeTo(io.Discard, codec) } }
}

func (s *stages) stored(b *testing.B) (io.ReaderAt, *pages.Index) {
	var stored bytes.Buffer
	require.NoError(b, s.writeTo(&stored, pages.Snappy))
	source := bytes.NewReader(stored.Bytes())
	footer, err := file.NewParquetReader(source)
	require.NoError(b, err)
	index, err := pages.ReadIndex(footer)
	require.NoError(b, err)
	return source, index
}

// copy rewrites a file that has no dead rows, with snappy.
func (s *stages) copy(b *testing.B) func() error {
	source, index := s.stored(b)
	reader, dead := pages.NewReader(index.Type), pages.NewBits(index.Rows)
	return func() error {
		w := s.newWriter(io.Discard, pages.Snappy)
		reader.Use(source, index)
		for pos := uint64(0); pos < index.Rows; {
			first, err := reader.Row(pos)
			require.NoError(b, err)
			require.NoError(b, w.Add(first))
			pos, err = reader.CopyOn(w, dead)
			require.NoError(b, err)
		}
		_, err := w.Close()
		return err
	}
}

func (s *stages) read(b *testing.B) func() error {
	source, index := s.stored(b)
	reader := pages.NewReader(index.Type)
	return func() (err error) {
		reader.Use(source, index)
		for pos := uint64(0); pos < index.Rows && err == nil; pos++ {
			_, err = reader.Row(pos)
		}
		return err
	}
}

// locate finds the positions of replaced rows in a file that has two of every three numbers.
func (s *stages) locate(*testing.B) func() error {
	var numbers position.Set
	for n := range uint64(stageKeys / 10) { // as thickly as ten requests' rows would lie
		numbers.Add(n * 3 / 2)
	}
	files, rows := position.Files{0: {position.NewFile("", numbers)}}, make([]position.Tagged, stageRows)
	return func() error {
		for i := range rows {
			rows[i].Number = rand.Uint64N(numbers.Len) * 3 / 2
		}
		position.Sort(rows)
		locator := position.Locator{Files: files}
		for _, r := range rows {
			if found, _ := locator.Locate(r.Ref); found == nil {
				return io.ErrUnexpectedEOF
			}
		}
		return nil
	}
}

func (s *stages) deletes(*testing.B) func() error {
	positions := make([]uint64, stageRows)
	for i := 1; i < len(positions); i++ {
		positions[i] = positions[i-1] + 1 + rand.Uint64N(50)
	}
	return func() error {
		_, err := pages.WriteDeletes(io.Discard, pages.Snappy, []pages.Target{{Path: "a", Positions: slices.Values(positions)}})
		return err
	}
}
