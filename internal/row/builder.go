package row

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A Builder turns rows into Arrow arrays.
type Builder struct {
	root column
	size int
}

// NewBuilder makes a builder for rows of a struct type.
func NewBuilder(t *Type) *Builder { return &Builder{root: newColumn(t)} }

// Append adds a row.
func (b *Builder) Append(row []byte) {
	b.root.appendFields(row)
	b.root.length++
	b.size += b.root.typ.Size(row)
}

// Len is the number of rows.
func (b *Builder) Len() int { return b.root.length }

// Size bounds the bytes of the arrays.
func (b *Builder) Size() int { return b.size }

// Arrays gives one array for each field. They share the builder's memory until Reset.
func (b *Builder) Arrays() []arrow.Array {
	arrays := make([]arrow.Array, len(b.root.children))
	for i := range arrays {
		arrays[i] = array.MakeFromData(b.root.children[i].arrayData())
	}
	return arrays
}

// Reset empties the builder and keeps its memory.
func (b *Builder) Reset() {
	b.root.reset()
	b.size = 0
}

// A column collects the buffers of one Arrow array. Arrow's own builders cost several calls and checks a value.
type column struct {
	typ      *Type
	width    int
	text     bool // or binary
	length   int
	nulls    []int32 // the indexes of the null values
	data     []byte  // for a boolean, one byte a value
	offsets  []int32
	children []column
}

func newColumn(t *Type) column {
	c := column{typ: t, width: t.Width, text: t.Kind == String || t.Kind == Binary, offsets: []int32{0}}
	for _, f := range t.Fields {
		c.children = append(c.children, newColumn(f.Type))
	}
	return c
}

// appendFields gives each child its value from the struct that data starts with, and returns what follows.
func (c *column) appendFields(data []byte) []byte {
	nulls, data := c.typ.cutNulls(data)
	for i := range c.children {
		child := &c.children[i]
		switch {
		case isNull(nulls, i):
			child.appendNull()
		case child.width == 8:
			child.data = binary.LittleEndian.AppendUint64(child.data, binary.LittleEndian.Uint64(data))
			child.length++
			data = data[8:]
		case child.text && data[0] < 0x80: // its length takes one byte
			end := 1 + int(data[0])
			child.data = append(child.data, data[1:end]...)
			child.offsets = append(child.offsets, int32(len(child.data)))
			child.length++
			data = data[end:]
		default:
			var value []byte
			value, data = cut(data, child.width)
			child.append(value)
		}
	}
	return data
}

func (c *column) append(value []byte) {
	c.length++
	switch c.typ.Kind {
	case Struct:
		c.appendFields(value)
	case List, Map:
		for len(value) > 0 {
			value = c.appendFields(value)
		}
		c.offsets = append(c.offsets, int32(c.children[0].length))
	case String, Binary:
		c.data = append(c.data, value...)
		c.offsets = append(c.offsets, int32(len(c.data)))
	default:
		c.data = append(c.data, value...)
	}
}

func (c *column) appendNull() {
	c.nulls = append(c.nulls, int32(c.length))
	c.length++
	switch {
	case c.typ.Kind == Struct:
		for i := range c.children {
			c.children[i].appendNull()
		}
	case c.width > 0:
		c.data = append(c.data, make([]byte, c.width)...)
	default:
		c.offsets = append(c.offsets, c.offsets[len(c.offsets)-1])
	}
}

func (c *column) reset() {
	c.length, c.nulls, c.data, c.offsets = 0, c.nulls[:0], c.data[:0], c.offsets[:1]
	for i := range c.children {
		c.children[i].reset()
	}
}

func (c *column) arrayData() arrow.ArrayData {
	var children []arrow.ArrayData
	for i := range c.children {
		children = append(children, c.children[i].arrayData())
	}
	buffers := []*memory.Buffer{nil}
	if len(c.nulls) > 0 {
		buffers[0] = memory.NewBufferBytes(c.validity())
	}
	offsets := memory.NewBufferBytes(arrow.GetBytes(c.offsets))
	switch c.typ.Kind {
	case Struct:
	case List:
		buffers = append(buffers, offsets)
	case Map:
		entries := c.typ.Arrow.(*arrow.MapType).Elem()
		children = []arrow.ArrayData{array.NewData(entries, c.children[0].length, []*memory.Buffer{nil}, children, 0, 0)}
		buffers = append(buffers, offsets)
	case String, Binary:
		buffers = append(buffers, offsets, memory.NewBufferBytes(c.data))
	default:
		buffers = append(buffers, memory.NewBufferBytes(c.packed()))
	}
	return array.NewData(c.typ.Arrow, c.length, buffers, children, len(c.nulls), 0)
}

// packed is data as Arrow has it.
func (c *column) packed() []byte {
	if c.typ.Kind != Boolean {
		return c.data
	}
	packed := make([]byte, (c.length+7)/8)
	for i, b := range c.data {
		packed[i>>3] |= b << (i & 7)
	}
	return packed
}

func (c *column) validity() []byte {
	if len(c.nulls) == 0 {
		return nil
	}
	valid := make([]byte, (c.length+7)/8)
	memory.Set(valid, 0xff)
	for _, i := range c.nulls {
		valid[i>>3] &^= 1 << (i & 7)
	}
	return valid
}
