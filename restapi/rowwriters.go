package restapi

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A rowWriter writes the rows that a lookup finds.
type rowWriter interface {
	// row takes a row, or nil for a key that has none.
	row(*row.Type, []byte) error
	// list has fill write the rows of one key.
	list(fill func() error) error
	// end ends the answer unless there is an error, which it passes on.
	end(error) error
}

// An encoding writes rows as JSON. Their type may change from one to the next, when their table is altered.
type encoding struct {
	typ     *row.Type
	encoder *codec.Encoder
}

func (e *encoding) append(dst []byte, t *row.Type, image []byte) []byte {
	if t != e.typ {
		e.typ, e.encoder = t, codec.NewEncoder(t)
	}
	return e.encoder.Append(dst, image)
}

type jsonRows struct {
	encoding
	out                            *stream
	between, after, closing, ahead string // ahead is between, or nothing at the start of a list
}

// newJSONRows writes rows between commas.
func newJSONRows(out *stream, opening, closing string) *jsonRows {
	out.header.Set("Content-Type", string(codec.JSON))
	out.buffer = append(out.buffer, opening...)
	return &jsonRows{out: out, between: ",", closing: closing}
}

// newJSONLines writes a row on each line.
func newJSONLines(out *stream) *jsonRows {
	out.header.Set("Content-Type", ndjson)
	return &jsonRows{out: out, after: "\n"}
}

func (j *jsonRows) row(t *row.Type, found []byte) error {
	j.out.buffer, j.ahead = append(j.append(append(j.out.buffer, j.ahead...), t, found), j.after...), j.between
	return j.out.spill()
}

func (j *jsonRows) list(fill func() error) error {
	j.out.buffer, j.ahead = append(append(j.out.buffer, j.ahead...), '['), ""
	err := fill()
	j.out.buffer, j.ahead = append(j.out.buffer, ']'), j.between
	return err
}

func (j *jsonRows) end(err error) error {
	j.out.buffer = append(j.out.buffer, j.closing...)
	return err
}

// arrowRows writes a missing row as null in every column, the key's too.
type arrowRows struct {
	out     *stream
	typ     *row.Type
	rows    *row.Builder
	keys    *array.Int32Builder // the place of each row's key in the request, if a key has a list of rows
	key     int32
	batches *ipc.Writer // from the first batch on
}

func newArrowRows(out *stream, t *row.Type, listed bool) *arrowRows {
	out.header.Set("Content-Type", string(codec.Arrow))
	a := &arrowRows{out: out, typ: t, rows: row.NewBuilder(t)}
	if listed {
		a.keys = array.NewInt32Builder(memory.DefaultAllocator)
	}
	return a
}

func (a *arrowRows) row(t *row.Type, found []byte) error {
	switch {
	case t == a.typ:
	case a.batches == nil && a.rows.Len() == 0:
		a.typ, a.rows = t, row.NewBuilder(t)
	case !t.Iceberg.Equals(a.typ.Iceberg):
		return fault.Unavailable.New("the table was altered while its rows were read: ask again")
	}
	if found == nil {
		found = t.Join(nil, t.NewValues())
	}
	if a.keys != nil {
		a.keys.Append(a.key)
	}
	if a.rows.Append(found); a.rows.Size() < batchBytes {
		return nil
	}
	return a.writeBatch()
}

func (a *arrowRows) list(fill func() error) error {
	defer func() { a.key++ }()
	return fill()
}

func (a *arrowRows) writeBatch() error {
	defer a.rows.Reset()
	fields, columns := a.typ.ArrowFields(), a.rows.Arrays()
	for i := range fields {
		fields[i].Nullable = true
	}
	if a.keys != nil {
		fields = slices.Insert(fields, 0, arrow.Field{Name: definition.KeyColumn, Type: arrow.PrimitiveTypes.Int32})
		columns = slices.Insert(columns, 0, a.keys.NewArray())
	}
	schema := arrow.NewSchema(fields, nil)
	if a.batches == nil {
		a.batches = ipc.NewWriter(a.out, ipc.WithSchema(schema))
	}
	if a.rows.Len() == 0 {
		return nil
	}
	return a.batches.Write(array.NewRecordBatch(schema, columns, int64(a.rows.Len())))
}

func (a *arrowRows) end(err error) error {
	if err == nil {
		err = a.writeBatch()
	}
	if err != nil {
		return err
	}
	return a.batches.Close()
}
