package codec

import (
	"cmp"
	"encoding/json"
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

// decodeBatches reads Arrow or Parquet.
func (d *decoder) decodeBatches(r io.Reader) error {
	line := 0
	return eachBatch(r, d.options, &d.meter, func(batch arrow.RecordBatch) error {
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
			if getters[i], err = t.Getter(batch.Column(i), d.notation.zone); err != nil {
				return &fault.Input{Line: line + 1, Column: names[i], Cause: err}
			}
		}
		for n := range int(batch.NumRows()) {
			line++
			if err := d.batchRow(batch, n, line, fields, getters); err != nil {
				if err := d.skip(err, func() []byte { return batchRowText(batch, n) }); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (d *decoder) batchRow(batch arrow.RecordBatch, n, line int, fields []int, getters []row.Getter) error {
	var op []byte
	for i, get := range getters {
		value, err := get(n)
		switch {
		case err != nil:
			return &fault.Input{Line: line, Column: batch.ColumnName(i), Value: fault.Excerpt([]byte(batch.Column(i).ValueStr(n))), Cause: err}
		case fields[i] == opField:
			op = value
		default:
			d.values[fields[i]] = value
		}
	}
	return d.emit(op, line)
}

// batchRowText writes a row as a JSON object.
func batchRowText(batch arrow.RecordBatch, n int) []byte {
	text := []byte{'{'}
	for i, column := range batch.Columns() {
		value, err := json.Marshal(column.GetOneForMarshal(n))
		if err != nil {
			value = appendString(nil, []byte(column.ValueStr(n)))
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = appendBounded(append(appendString(text, []byte(batch.ColumnName(i))), ':'), value)
	}
	return append(text, '}')
}

// eachBatch visits the batches of an untrusted input. One without any gives an empty batch, for its schema.
func eachBatch(r io.Reader, options Options, m *meter, visit func(arrow.RecordBatch) error) error {
	if options.Format == Parquet {
		return eachParquetBatch(r, options, m, visit)
	}
	return eachArrowBatch(r, options.piece(), m, visit)
}

func eachArrowBatch(r io.Reader, limit int64, m *meter, visit func(arrow.RecordBatch) error) (err error) {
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
	source, allocator := newArrowGuard(r), &meteredAllocator{meter: m, limit: limit}
	batches, err := ipc.NewReader(source, ipc.WithAllocator(allocator))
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
		m.nextPiece()
	}
	switch {
	case m.err != nil:
		return m.err
	case !source.complete:
		return broken(cmp.Or(source.err, batches.Err(), errNotArrow))
	}
	if err := source.finish(); err != nil {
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
		data := withNullBuffers(column.Data())
		checked := array.MakeFromData(data)
		err := array.ValidateFull(checked)
		checked.Release()
		if data.Release(); err != nil {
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
		defer children[i].Release() // or a parquetAllocator would count every batch as held
	}
	return array.NewData(data.DataType(), data.Len(), buffers, children, data.NullN(), data.Offset())
}

func errBatchTooLarge(limit int64) error {
	return fault.TooLarge.New("an Arrow batch takes more than %d bytes once decompressed: send smaller ones", limit)
}
