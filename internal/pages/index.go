// Package pages reads single rows of the lake's data files, by decompressing one page of each column.
//
// It reads only what the lake writes: version 1 pages that start at a row, plain values, zstd, and an offset index.
// Arrow's reader can seek too, but decodes the index again for each column chunk and builds arrays for a row of one.
package pages

import (
	"errors"
	"slices"
	"sort"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"

	"github.com/frazildb/frazil/internal/row"
)

// An Index says where the pages of a file are. It is never changed.
type Index struct {
	Type    *row.Type // of the rows as the file has them
	columns [][]page  // by leaf column, through all row groups
	rows    uint64
}

type page struct {
	first  uint64 // the position of its first row
	offset int64
	size   int32
}

// ReadType gives the type that a file's rows were written under, less the columns of lineage at its end.
func ReadType(source *file.Reader) (*row.Type, error) {
	schema, err := pqarrow.FromParquet(source.MetaData().Schema, &pqarrow.ArrowReadProperties{}, nil)
	if err != nil {
		return nil, err
	}
	return row.FromStored(slices.DeleteFunc(schema.Fields(), func(f arrow.Field) bool {
		return f.Name == iceberg.RowID().Name || f.Name == iceberg.LastUpdatedSequenceNumber().Name
	}))
}

// ReadIndex reads a file's offset index.
func ReadIndex(source *file.Reader) (*Index, error) {
	footer := source.MetaData()
	typ, err := ReadType(source)
	if err != nil {
		return nil, err
	}
	index := &Index{Type: typ, columns: make([][]page, footer.NumColumns())}
	for g := range footer.NumRowGroups() {
		group := footer.RowGroup(g)
		offsets, err := source.GetPageIndexReader().RowGroup(g)
		if err != nil {
			return nil, err
		}
		for c := range index.columns {
			chunk, err := group.ColumnChunk(c)
			if err != nil {
				return nil, err
			}
			other := func(e parquet.Encoding) bool { return e != parquet.Encodings.Plain && e != parquet.Encodings.RLE }
			if chunk.GetOffsetIndexLocation() == nil || chunk.Compression() != compress.Codecs.Zstd || slices.ContainsFunc(chunk.Encodings(), other) {
				return nil, errors.New("it lacks the page index, compression or encoding that Frazil writes")
			}
			locations, err := offsets.GetOffsetIndex(c)
			if err != nil {
				return nil, err
			}
			for _, l := range locations.GetPageLocations() {
				index.columns[c] = append(index.columns[c], page{index.rows + uint64(l.FirstRowIndex), l.Offset, l.CompressedPageSize})
			}
		}
		index.rows += uint64(group.NumRows())
	}
	return index, nil
}

// Columns counts the file's leaf columns.
func (x *Index) Columns() int { return len(x.columns) }

// Page says where the page of a leaf column that holds a row lies in the file.
func (x *Index) Page(column int, pos uint64) (offset, length int64) {
	p := x.columns[column][holding(x.columns[column], pos)]
	return p.offset, int64(p.size)
}

func holding(pages []page, pos uint64) int {
	return sort.Search(len(pages), func(i int) bool { return pages[i].first > pos }) - 1
}

// Size is the memory that the index holds.
func (x *Index) Size() (bytes int64) {
	const typeBytes = 400 // for each column
	for _, pages := range x.columns {
		bytes += typeBytes + int64(unsafe.Sizeof(pages)) + int64(cap(pages))*int64(unsafe.Sizeof(page{}))
	}
	return bytes
}
