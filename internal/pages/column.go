package pages

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/frazildb/frazil/internal/row"
)

// A column is a place in one leaf column, with the page that holds it.
type column struct {
	typ                     *row.Type
	width                   int // of a value in Parquet; 0 for text, binary and booleans
	maxRepeated, maxDefined int

	at, end           uint64 // the row that comes next, and the first of the next page
	left              int    // levels in the page
	repeated, defined levels
	values            []byte
	booleans          int // that have been passed

	page    []byte
	scratch [16]byte
}

func newColumn(t *row.Type, maxRepeated, maxDefined int) *column {
	c := &column{typ: t, width: t.Width, maxRepeated: maxRepeated, maxDefined: maxDefined}
	switch {
	case t.Kind == row.Boolean:
		c.width = 0
	case t.Kind != row.Decimal:
	case t.Precision <= 9:
		c.width = 4
	case t.Precision <= 18:
		c.width = 8
	default:
		c.width = int(pqarrow.DecimalSize(int32(t.Precision)))
	}
	return c
}

// load reads the page that holds a row. stored is room for its compressed bytes.
func (c *column) load(source io.ReaderAt, pages []page, rows, pos uint64, stored *[]byte) error {
	i := holding(pages, pos)
	*stored = slices.Grow((*stored)[:0], int(pages[i].size))[:pages[i].size]
	if _, err := source.ReadAt(*stored, pages[i].offset); err != nil {
		return err
	}
	compressed, count := parseHeader(*stored)
	codec, err := compress.GetCodec(compress.Codecs.Zstd)
	if err == nil {
		c.page, err = compress.Decode(codec, c.page, (*stored)[len(*stored)-compressed:])
	}
	if err != nil {
		return err
	}
	if c.at, c.end = pages[i].first, rows; i+1 < len(pages) {
		c.end = pages[i+1].first
	}
	if c.maxRepeated == 0 && uint64(count) != c.end-c.at {
		return errors.New("a page and the page index disagree")
	}
	c.left, c.booleans = count, 0
	c.values = c.defined.start(c.maxDefined, c.repeated.start(c.maxRepeated, slices.Clip(c.page)))
	return nil
}

// parseHeader reads a page header in Thrift's compact form: numbers, of which field 3 is the compressed size, and then
// field 5, a struct that starts with the number of levels.
func parseHeader(header []byte) (compressed, count int) {
	const int32Type, dataPageField = 5, 5
	for field := 0; ; {
		step, kind := int(header[0]>>4), header[0]&15
		if field += step; kind != int32Type {
			if field != dataPageField || header[1] != 1<<4|int32Type {
				panic("a page is not a data page of version 1")
			}
			n, _ := binary.Varint(header[2:])
			return compressed, int(n)
		}
		n, size := binary.Varint(header[1:])
		if header = header[1+size:]; field == 3 {
			compressed = int(n)
		}
	}
}

// skipTo moves on to a later row of the page.
func (c *column) skipTo(pos uint64) {
	if c.maxRepeated == 0 {
		c.skip(int(pos - c.at))
		return
	}
	for range pos - c.at {
		for c.skip(1); c.repeats(1); {
			c.skip(1)
		}
	}
}

// repeats reports whether the next value continues a list or map that is at least so deep.
func (c *column) repeats(depth int) bool { return c.left > 0 && c.repeated.peek() >= depth }

// skip passes n levels and their values.
func (c *column) skip(n int) {
	c.left -= n
	c.repeated.skip(n, 0)
	switch present := c.defined.skip(n, c.maxDefined); {
	case c.typ.Kind == row.Boolean:
		c.booleans += present
	case c.width > 0:
		c.values = c.values[present*c.width:]
	default:
		for range present {
			c.values = c.values[4+binary.LittleEndian.Uint32(c.values):]
		}
	}
}

// take gives the next value, which is not null, as a row holds it.
func (c *column) take() []byte {
	defer c.skip(1)
	switch {
	case c.typ.Kind == row.Boolean:
		c.scratch[0] = c.values[c.booleans>>3] >> (c.booleans & 7) & 1
		return c.scratch[:1]
	case c.width == 0:
		return c.values[4 : 4+binary.LittleEndian.Uint32(c.values)]
	case c.typ.Kind != row.Decimal:
		return c.values[:c.width]
	}
	unscaled := append(c.scratch[:0], c.values[:c.width]...)
	if c.typ.Precision > 18 {
		slices.Reverse(unscaled)
	}
	for sign := byte(int8(unscaled[c.width-1]) >> 7); len(unscaled) < len(c.scratch); {
		unscaled = append(unscaled, sign)
	}
	return unscaled
}
