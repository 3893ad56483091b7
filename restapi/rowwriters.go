package restapi

import (
	"github.com/frazildb/frazil/internal/codec"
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
	j.out.buffer, j.ahead = append(j.out.json.append(append(j.out.buffer, j.ahead...), t, found), j.after...), j.between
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
