package restapi

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// An arrowForm is what writing rows of one type as Arrow takes, which later answers can use again.
type arrowForm struct {
	typ      *row.Type
	listed   bool           // a key has a list of rows, so each starts with its key's place in the request
	builders []*row.Builder // of those places if listed, and of the rows
	start    []byte
	missing  []byte // null in every column, the key's too
	batcher  row.Batcher
}

func newArrowForm(t *row.Type, listed bool) *arrowForm {
	f, fields := &arrowForm{typ: t, listed: listed, missing: t.Join(nil, t.NewValues())}, t.ArrowFields()
	for i := range fields {
		fields[i].Nullable = true
	}
	if listed {
		place, _ := row.NewType(iceberg.PrimitiveTypes.Int32) // which is supported
		f.builders = append(f.builders, row.NewBuilder(row.StructOf([]row.Field{{Type: place}})))
		fields = slices.Insert(fields, 0, arrow.Field{Name: definition.KeyColumn, Type: place.Arrow})
	}
	f.builders, f.start = append(f.builders, row.NewBuilder(t)), row.StreamStart(arrow.NewSchema(fields, nil))
	return f
}

func (f *arrowForm) rows() *row.Builder { return f.builders[len(f.builders)-1] }

func (f *arrowForm) reset() {
	for _, b := range f.builders {
		b.Reset()
	}
}

type arrowRows struct {
	out     *stream
	key     uint32
	started bool
}

func newArrowRows(out *stream, t *row.Type, listed bool) *arrowRows {
	out.header.Set("Content-Type", string(codec.Arrow))
	if out.arrow == nil || out.arrow.typ != t || out.arrow.listed != listed {
		out.arrow = newArrowForm(t, listed)
	}
	out.arrow.reset()
	return &arrowRows{out: out}
}

func (a *arrowRows) row(t *row.Type, found []byte) error {
	form := a.out.arrow
	switch {
	case t == form.typ:
	case !a.started && form.rows().Len() == 0:
		form = newArrowForm(t, form.listed)
		a.out.arrow = form
	case !t.Iceberg.Equals(form.typ.Iceberg):
		return fault.Unavailable.New("the table was altered while its rows were read: ask again")
	}
	if found == nil {
		found = form.missing
	}
	if form.listed {
		form.builders[0].Append(binary.LittleEndian.AppendUint32([]byte{0}, a.key))
	}
	if form.rows().Append(found); form.rows().Size() < batchBytes {
		return nil
	}
	a.appendBatch()
	return a.out.spill()
}

func (a *arrowRows) list(fill func() error) error {
	defer func() { a.key++ }()
	return fill()
}

func (a *arrowRows) appendBatch() {
	out, form := a.out, a.out.arrow
	if !a.started {
		out.buffer, a.started = append(out.buffer, form.start...), true
	}
	if form.rows().Len() > 0 {
		out.buffer = form.batcher.Append(out.buffer, form.builders...)
		form.reset()
	}
}

func (a *arrowRows) end(err error) error {
	if err == nil {
		a.appendBatch()
		a.out.buffer = append(a.out.buffer, row.StreamEnd...)
	}
	return err
}
