package codec

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

func (d *decoder) decodeArrow(r io.Reader) error {
	line := 0
	return eachBatch(r, d.options.piece(), func(batch arrow.RecordBatch) error {
		names := make([]string, batch.NumCols())
		for i := range names {
			names[i] = batch.ColumnName(i)
		}
		fields, bad, err := d.fields(names)
		if err != nil {
			return &fault.Input{Line: line + 1, Column: names[bad], Cause: err}
		}
		getters := make([]row.Getter, len(fields))
		for i, field := range fields {
			t := row.TextType()
			if field != opField {
				t = d.schema.Fields[field].Type
			}
			if getters[i], err = t.Getter(batch.Column(i), d.zone); err != nil {
				return &fault.Input{Line: line + 1, Column: names[i], Cause: err}
			}
		}
		for n := range int(batch.NumRows()) {
			line++
			var op []byte
			for i, get := range getters {
				value, err := get(n)
				switch {
				case err != nil:
					return &fault.Input{Line: line, Column: names[i], Value: fault.Excerpt([]byte(batch.Column(i).ValueStr(n))), Cause: err}
				case fields[i] == opField:
					op = value
				default:
					d.values[fields[i]] = value
				}
			}
			if err := d.emit(op, line); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachBatch visits the batches of an untrusted IPC stream. A stream of none gives one empty batch, for its schema.
func eachBatch(r io.Reader, limit int64, visit func(arrow.RecordBatch) error) (err error) {
	rows := 0
	broken := func(cause error) error {
		return &fault.Input{Line: rows + 1, Cause: fmt.Errorf("not a whole Arrow IPC stream: %w", readFailure(cause))}
	}
	// Arrow's accessors trust the sizes in the stream, and not every false one is caught by its validation.
	defer func() {
		if cause := recover(); cause != nil {
			if _, ok := cause.(runtime.Error); !ok {
				panic(cause)
			}
			err = broken(fmt.Errorf("%v", cause))
		}
	}()
	source, allocator := &arrowGuard{r: bufio.NewReader(r)}, &boundedAllocator{limit: limit}
	batches, err := ipc.NewReader(source, ipc.WithAllocator(allocator), ipc.WithBodySizeLimit(limit))
	if err != nil {
		return broken(cmp.Or(source.err, err))
	}
	defer batches.Release()
	visited := false
	for ; batches.Next(); visited = true {
		batch := batches.RecordBatch()
		if err := validate(batch); err != nil {
			return broken(err)
		}
		if err := visit(batch); err != nil {
			return err
		}
		rows += int(batch.NumRows())
		allocator.used = 0
	}
	switch {
	case allocator.used > limit:
		return fault.TooLarge.New("an Arrow batch takes more than %d bytes once decompressed: send smaller ones", limit)
	case !source.complete:
		return broken(cmp.Or(source.err, batches.Err(), errNotArrow))
	}
	if _, err := source.r.ReadByte(); err == nil {
		return broken(errors.New("more bytes follow its end"))
	} else if !errors.Is(err, io.EOF) {
		return broken(err)
	}
	if visited {
		return nil
	}
	return visit(array.NewRecordBuilder(memory.DefaultAllocator, batches.Schema()).NewRecordBatch())
}

func validate(batch arrow.RecordBatch) error {
	for i, column := range batch.Columns() {
		if int64(column.Len()) != batch.NumRows() {
			return fmt.Errorf("the column %q has %d rows of %d", batch.ColumnName(i), column.Len(), batch.NumRows())
		}
		if err := array.ValidateFull(array.MakeFromData(withNullBuffers(column.Data()))); err != nil {
			return fmt.Errorf("the column %q: %w", batch.ColumnName(i), err)
		}
	}
	return nil
}

// withNullBuffers gives arrays of the type null the one empty buffer that Arrow's validation expects and its reader omits.
func withNullBuffers(data arrow.ArrayData) arrow.ArrayData {
	buffers, children := data.Buffers(), slices.Clone(data.Children())
	switch data.DataType().ID() {
	case arrow.NULL:
		buffers = []*memory.Buffer{nil}
	case arrow.DICTIONARY:
		return array.NewDataWithDictionary(data.DataType(), data.Len(), buffers, data.NullN(), data.Offset(), withNullBuffers(data.Dictionary()).(*array.Data))
	}
	for i := range children {
		children[i] = withNullBuffers(children[i])
	}
	return array.NewData(data.DataType(), data.Len(), buffers, children, data.NullN(), data.Offset())
}

// A boundedAllocator stops a compressed batch from claiming any size it likes.
type boundedAllocator struct {
	memory.GoAllocator
	used, limit int64
}

func (a *boundedAllocator) Allocate(size int) []byte {
	if a.used += int64(size); a.used > a.limit || size < 0 {
		panic(errors.New("too large")) // Arrow's reader turns this into an error
	}
	return a.GoAllocator.Allocate(size)
}

func (a *boundedAllocator) Reallocate(size int, old []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, old)
	return grown
}
