package load

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/row"
)

// A packer writes rows into the body of a request.
type packer interface {
	add(op row.Op, w *row.Write)
	size() int
	take() (client.Format, []byte, error)
}

// newPacker chooses Arrow, unless rows may differ in the columns that they leave out, and that matters to the table.
func newPacker(schema *row.Schema, options codec.Options) packer {
	if options.Format != codec.JSON || !options.Partial {
		return &arrowPacker{schema: schema, changes: row.NewChanges(schema.Type), given: make([]bool, len(schema.Fields))}
	}
	p, text := &jsonPacker{}, codec.NewEncoder(row.TextType())
	for _, f := range schema.Fields {
		p.names = append(p.names, append(text.Append([]byte{','}, []byte(f.Name)), ':'))
		p.fields = append(p.fields, codec.NewEncoder(f.Type))
	}
	return p
}

// An arrowPacker writes the columns that any row has given.
type arrowPacker struct {
	schema  *row.Schema
	changes *row.Changes
	given   []bool
	scratch []byte
}

func (p *arrowPacker) add(op row.Op, w *row.Write) {
	for i, given := range w.Given {
		p.given[i] = p.given[i] || given
	}
	p.scratch = p.schema.Join(p.scratch[:0], w.Values)
	p.changes.Append(op, p.scratch)
}

func (p *arrowPacker) size() int { return p.changes.Size() }

func (p *arrowPacker) take() (client.Format, []byte, error) {
	defer p.changes.Reset()
	whole := p.changes.Batch()
	fields, columns := whole.Schema().Fields(), slices.Clone(whole.Columns())
	for i, given := range slices.Backward(p.given) {
		if !given {
			fields, columns = slices.Delete(fields, i+1, i+2), slices.Delete(columns, i+1, i+2)
		}
	}
	var body bytes.Buffer
	err := row.WriteStream(&body, array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, whole.NumRows()))
	return client.Arrow, body.Bytes(), err
}

// A jsonPacker writes each row on a line, with the columns that it has given.
type jsonPacker struct {
	names  [][]byte // each after a comma and before a colon
	fields []*codec.Encoder
	body   []byte
}

func (p *jsonPacker) add(op row.Op, w *row.Write) {
	p.body = append(append(append(p.body, `{"`+row.OpColumn+`":"`...), op...), '"')
	for i, given := range w.Given {
		if given {
			p.body = p.fields[i].Append(append(p.body, p.names[i]...), w.Values[i])
		}
	}
	p.body = append(p.body, "}\n"...)
}

func (p *jsonPacker) size() int { return len(p.body) }

func (p *jsonPacker) take() (client.Format, []byte, error) {
	body := p.body
	p.body = nil
	return client.JSON, body, nil
}
