package pages

import "encoding/binary"

// A thrift appends structs in Thrift's compact protocol. A struct's fields must come in rising order of their ids.
type thrift struct {
	bytes []byte
	last  int // the id of the present struct's latest field
}

// The protocol's types.
const thriftTrue, thriftFalse, thriftI32, thriftI64, thriftBinary, thriftList, thriftStruct = 1, 2, 5, 6, 8, 9, 12

func (t *thrift) field(id int, kind byte) {
	t.bytes, t.last = append(t.bytes, byte(id-t.last)<<4|kind), id // Parquet's ids are never more than 15 apart
}

func (t *thrift) number(n int64) { t.bytes = binary.AppendVarint(t.bytes, n) }
func (t *thrift) text(raw []byte) {
	t.bytes = append(binary.AppendUvarint(t.bytes, uint64(len(raw))), raw...)
}

func (t *thrift) i32(id, n int) {
	t.field(id, thriftI32)
	t.number(int64(n))
}

func (t *thrift) i64(id int, n int64) {
	t.field(id, thriftI64)
	t.number(n)
}

func (t *thrift) binary(id int, raw []byte) {
	t.field(id, thriftBinary)
	t.text(raw)
}

func truth(b bool) byte {
	if b {
		return thriftTrue
	}
	return thriftFalse
}

// body appends a struct that is no field: a whole message, or a list's element. fill may be nil.
func (t *thrift) body(fill func()) {
	outer := t.last
	if t.last = 0; fill != nil {
		fill()
	}
	t.bytes, t.last = append(t.bytes, 0), outer
}

func (t *thrift) structure(id int, fill func()) {
	t.field(id, thriftStruct)
	t.body(fill)
}

// list appends n elements of a type, each of which element appends.
func (t *thrift) list(id int, kind byte, n int, element func(i int)) {
	if t.field(id, thriftList); n < 15 {
		t.bytes = append(t.bytes, byte(n)<<4|kind)
	} else {
		t.bytes = binary.AppendUvarint(append(t.bytes, 0xf0|kind), uint64(n))
	}
	for i := range n {
		element(i)
	}
}

func (t *thrift) structures(id, n int, fill func(i int)) {
	t.list(id, thriftStruct, n, func(i int) { t.body(func() { fill(i) }) })
}
