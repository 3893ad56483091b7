package lake

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/testkit/s3test"
	"github.com/frazildb/frazil/internal/warehouse"
)

// errHangUp is the worst that a store can give: readers take io.EOF for the end of their data.
var errHangUp = fmt.Errorf("the store hung up: %w", io.EOF)

// A failingStore fails one read, when left comes down to 0.
type failingStore struct {
	warehouse.Store
	left atomic.Int64
}

type failingFile struct {
	warehouse.File
	left *atomic.Int64
}

func (s *failingStore) Open(ctx context.Context, location string) (warehouse.File, error) {
	f, err := s.Store.Open(ctx, location)
	return failingFile{f, &s.left}, err
}

func (f failingFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.left.Add(-1) == 0 {
		return 0, errHangUp
	}
	return f.File.ReadAt(p, offset)
}

func (f failingFile) Seek(offset int64, whence int) (int64, error) {
	if f.left.Add(-1) == 0 {
		return 0, errHangUp
	}
	return f.File.Seek(offset, whence)
}

func longs(t *testing.T, columns, count int) (*Table, [][]byte) {
	var fields []iceberg.NestedField
	for i := 1; i < columns; i++ {
		fields = append(fields, iceberg.NestedField{ID: i, Name: fmt.Sprint("c", i), Type: iceberg.PrimitiveTypes.Int64})
	}
	table, _ := keyedTable(t, fields, iceberg.PrimitiveTypes.Int64)
	rows, values, random := make([][]byte, count), table.schema.NewValues(), rand.New(rand.NewPCG(1, 0))
	for i := range rows {
		for c, f := range table.schema.Fields {
			values[c] = f.AppendInteger(nil, random.Int64())
		}
		rows[i] = table.schema.Join(nil, values)
	}
	return table, rows
}

func TestAFailedReadIsNeverBlamedOnTheFile(t *testing.T) {
	table, rows := longs(t, 3, 12_000)
	ctx, store, data := t.Context(), &failingStore{Store: table.Store}, writeRows(t, table, rows)
	table.Store = store
	deletions := []Deletion{{data, positions(1, 5)}}
	deletes, err := table.WritePositionDeletes(ctx, deletions)
	require.NoError(t, err)
	vectors, err := table.WriteVectors(ctx, deletions)
	require.NoError(t, err)
	values := table.schema.NewValues()
	table.schema.Split(rows[7], values)
	right := func(pos uint64, row []byte) error {
		if !slices.Equal(rows[pos], row) {
			t.Errorf("row %d is wrong", pos) // the store's failure would hide an error
			return fault.Damaged
		}
		return nil
	}
	for name, read := range map[string]func() error{
		"scan": func() error { return table.ReadData(ctx, data, nil, right) },
		"fetch": func() error {
			return table.Fetch(ctx, []Place{{Path: data.Path, Pos: 3}, {Path: data.Path, Pos: 9000}}, func(p Place, row []byte) error { return right(p.Pos, row) })
		},
		"search": func() error {
			return table.NewSearch([][]byte{table.schema.KeyOf(nil, values)}).In(ctx, data, nil, func([]byte, uint64) {})
		},
		"rewrite": func() error { return table.Rewrite(ctx, &Rewrite{Inputs: []Input{{Entry{File: data}, positions(1)}}}) },
		"deletes": func() error { _, err := table.ReadDeletes(ctx, []*File{deletes}); return err },
		"vectors": func() error { _, err := table.ReadDeletes(ctx, vectors); return err },
	} {
		for n := int64(1); ; n++ {
			table.Footers = NewFooters(1 << 20)
			store.left.Store(n)
			err := read()
			if store.left.Load() > 0 {
				require.NoError(t, err, name)
				require.Greater(t, n, int64(1), name)
				break
			}
			require.ErrorIs(t, err, errHangUp, "%s, read %d", name, n)
			require.NotErrorIs(t, err, fault.Damaged, "%s, read %d", name, n)
		}
	}
}

func TestReadsFromS3TakeFewCalls(t *testing.T) {
	const columns = 10
	proxy := s3test.Start(t).Proxy(t)
	store, err := warehouse.Open(t.Context(), warehouse.Config{Root: s3test.Root, S3: proxy.Config()})
	require.NoError(t, err)
	defer store.Close()
	table, rows := longs(t, columns, 60_000)
	table.Store, table.location, table.RewriteMemory = store, s3test.Root+"/t", 64<<20
	small, large := writeRows(t, table, rows[:1000]), writeRows(t, table, rows)
	for data, gets := range map[*File]int{small: 1, large: 2} {
		proxy.TakeCalls()
		require.NoError(t, table.ReadData(t.Context(), data, nil, func(pos uint64, row []byte) error {
			require.True(t, slices.Equal(rows[pos], row))
			return nil
		}))
		require.Equal(t, map[string]int{"GetObject": gets}, proxy.TakeCalls())
	}
	fetch := func() {
		require.NoError(t, table.Fetch(t.Context(), []Place{{Path: large.Path, Pos: 30_000}}, func(p Place, row []byte) error {
			if !slices.Equal(rows[p.Pos], row) {
				return fmt.Errorf("row %d is wrong", p.Pos)
			}
			return nil
		}))
	}
	fetch()
	require.Equal(t, map[string]int{"GetObject": 1 + columns}, proxy.TakeCalls(), "the index, and a page of each column")
	proxy.Decide(s3test.InSteps(columns))
	fetch()
	proxy.Decide(func(*http.Request) s3test.Fate { return s3test.Deny })
	require.ErrorIs(t, table.ReadData(t.Context(), large, nil, nil), fault.Unavailable)
}

// A shortStore takes only so many bytes of a file, as S3 does when a part fails.
type shortStore struct {
	warehouse.Store
	room int64
}

func (s *shortStore) Write(_ context.Context, _ string, fill func(io.Writer) error) (int64, error) {
	return 0, fill(shortFile{&s.room})
}

type shortFile struct{ room *int64 }

func (f shortFile) Write(p []byte) (int, error) {
	if *f.room -= int64(len(p)); *f.room < 0 {
		return 0, errHangUp
	}
	return len(p), nil
}

func TestAFailedWriteIsNeverBlamedOnTheInput(t *testing.T) {
	table, rows := longs(t, 4, 40_000)
	data, store := writeRows(t, table, rows), &shortStore{Store: table.Store}
	whole := &Rewrite{Inputs: []Input{{Entry{File: data}, positions()}}}
	require.NoError(t, table.Rewrite(t.Context(), whole))
	size := whole.Output.Size
	table.Store = store
	rooms := []int64{size / 8, size / 2}
	for left := int64(1); left < size/4; left *= 3 { // the footer, the page index and the filters lie at the end
		rooms = append(rooms, size-left)
	}
	for _, store.room = range rooms {
		err := table.Rewrite(t.Context(), &Rewrite{Inputs: []Input{{Entry{File: data}, positions()}}})
		require.Error(t, err)
		require.NotErrorIs(t, err, fault.Damaged)
	}
}
