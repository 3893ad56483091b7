package pages

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// Parquet's page types and encodings.
const (
	dataPage, dictionaryPage                    = 0, 2
	encodingPlain, encodingRLE, encodingRLEDict = 0, 3, 8
)

// pageLevels bounds a page of small values or nulls, which a reader of one row has to walk.
const pageLevels = 20_000

// A leaf gathers the pages of one column.
type leaf struct {
	physical
	w                       *Writer
	id                      int
	path                    []string
	maxRepeated, maxDefined uint16

	// Of the page that is being filled.
	values            []byte
	levels, nulls     int
	repeated, defined []uint16 // defined is empty while no value is null
	firstRow          int64    // in its row group

	chunk    chunk
	bounds   Bounds // of the file
	size     int64
	unpacked int // how many more pages are not worth compressing
}

// A chunk is one column's pages in one row group.
type chunk struct {
	pages                []writtenPage
	dictionary           []byte // its page, if it has one
	bounds               Bounds
	offset, size, plain  int64 // plain is the size if it were not compressed
	unindexed            bool  // its pages have no bounds
	bloom, index, places section
}

// A section is a part of the file, which is empty if there is none.
type section struct {
	offset int64
	length int
}

type writtenPage struct {
	stored   []byte // until its row group is written
	length   int
	firstRow int64
	bounds   Bounds
}

// startRow is called before a row's first value or null.
func (l *leaf) startRow() {
	if len(l.values) >= l.w.PageBytes || l.levels >= pageLevels {
		l.endPage()
	}
}

func (l *leaf) addValue(value []byte) {
	switch {
	case l.width == 8 && len(value) == 8:
		l.values = binary.LittleEndian.AppendUint64(l.values, binary.LittleEndian.Uint64(value))
	case l.width == 0:
		l.values = append(binary.LittleEndian.AppendUint32(l.values, uint32(len(value))), value...)
	default:
		l.values = l.appendStored(l.values, value)
	}
	if l.levels++; l.nulls > 0 {
		l.defined = append(l.defined, l.maxDefined)
	}
}

// addNull adds the absence of a value, of which so many levels are defined.
func (l *leaf) addNull(defined uint16) {
	l.defineAll()
	l.defined, l.levels, l.nulls = append(l.defined, defined), l.levels+1, l.nulls+1
}

// defineAll gives a level to the values that have none.
func (l *leaf) defineAll() {
	for len(l.defined) < l.levels {
		l.defined = append(l.defined, l.maxDefined)
	}
}

func (l *leaf) endPage() {
	if l.levels == 0 {
		return
	}
	w, bounds := l.w, Bounds{Values: int64(l.levels), Nulls: int64(l.nulls)}
	if l.maxRepeated == 0 {
		bounds.includePlain(l.physical, l.values)
	}
	w.filter(l)
	w.page = appendLevels(appendLevels(w.page[:0], l.repeated, l.levels, l.maxRepeated), l.defined, l.levels, l.maxDefined)
	if l.stored == typeBoolean {
		w.page = appendPacked(w.page, l.values, 1)
	} else {
		w.page = append(w.page, l.values...)
	}
	l.addPage(w.page, encodingPlain, bounds)
	l.firstRow += int64(l.levels)
	for _, level := range l.repeated {
		l.firstRow -= int64(min(level, 1)) // only level 0 starts a row
	}
	l.values, l.repeated, l.defined, l.levels, l.nulls = l.values[:0], l.repeated[:0], l.defined[:0], 0, 0
}

func (l *leaf) addPage(page []byte, encoding int, bounds Bounds) {
	stored := l.seal(page, dataPage, func(t *thrift) {
		t.structure(5, func() { t.i32(1, int(bounds.Values)); t.i32(2, encoding); t.i32(3, encodingRLE); t.i32(4, encodingRLE) })
	})
	l.chunk.bounds.add(l.Type, bounds)
	// Bounds stay in memory until the file ends, and those of long values would be a good part of it.
	if l.chunk.unindexed = l.chunk.unindexed || !l.stated(bounds, maxPageBound); l.chunk.unindexed {
		bounds = Bounds{}
	}
	l.chunk.pages = append(l.chunk.pages, writtenPage{stored, len(stored), l.firstRow, bounds})
}

// seal compresses a page, and puts its header before it.
func (l *leaf) seal(page []byte, kind int, details func(*thrift)) []byte {
	w := l.w
	if w.Codec == Snappy {
		w.packed = l.snappy(w.packed, page)
	} else {
		codec, _ := compress.GetCodec(compress.Codecs.Zstd) // it is always registered
		w.packed = codec.EncodeLevel(w.packed[:0], page, 1)
	}
	t := &w.header
	t.bytes = t.bytes[:0]
	t.body(func() {
		t.i32(1, kind)
		t.i32(2, len(page))
		t.i32(3, len(w.packed))
		t.i32(4, int(int32(crc32.ChecksumIEEE(w.packed))))
		details(t)
	})
	l.chunk.size += int64(len(t.bytes) + len(w.packed))
	l.chunk.plain += int64(len(t.bytes) + len(page))
	return slices.Concat(t.bytes, w.packed)
}

// snappy compresses a page. After one that hardly shrank, as random text does not, it only frames the next few.
func (l *leaf) snappy(room, page []byte) []byte {
	const skipped, literal = 15, 63 << 2 // the tag of a literal whose length, less one, follows in four bytes
	if l.unpacked > 0 {
		l.unpacked--
		header := append(binary.AppendUvarint(room[:0], uint64(len(page))), literal)
		return append(binary.LittleEndian.AppendUint32(header, uint32(len(page)-1)), page...)
	}
	packed := s2.EncodeSnappy(room[:cap(room)], page)
	if 8*len(packed) > 7*len(page) {
		l.unpacked = skipped
	}
	return packed
}

// appendLevels appends n levels behind their length. If none are given, all are the highest.
func appendLevels(dst []byte, levels []uint16, n int, highest uint16) []byte {
	if highest == 0 {
		return dst
	}
	start, width := len(dst), bits.Len16(highest)
	if dst = append(dst, 0, 0, 0, 0); len(levels) == 0 {
		dst = appendRun(dst, int(highest), n, width)
	} else if !slices.ContainsFunc(levels, func(level uint16) bool { return level != levels[0] }) {
		dst = appendRun(dst, int(levels[0]), n, width)
	} else {
		for some := range slices.Chunk(levels, 504) { // the most that Java writes as one run
			dst = append(dst, byte((len(some)+7)/8<<1|1))
			end := len(dst) + (len(some)+7)/8*width
			dst = appendPacked(dst, some, width)
			dst = append(dst, make([]byte, end-len(dst))...)
		}
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// appendRun appends a value of so many bits that is repeated n times.
func appendRun(dst []byte, value, n, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(n)<<1)
	for shift := 0; shift < width; shift += 8 {
		dst = append(dst, byte(value>>shift))
	}
	return dst
}

func appendPacked[T byte | uint16](dst []byte, values []T, width int) []byte {
	var waiting uint32
	filled := 0
	for _, value := range values {
		for waiting, filled = waiting|uint32(value)<<filled, filled+width; filled >= 8; waiting, filled = waiting>>8, filled-8 {
			dst = append(dst, byte(waiting))
		}
	}
	if filled > 0 {
		dst = append(dst, byte(waiting))
	}
	return dst
}
