// Package debezium reads Debezium's change events, in JSON with or without their schemas, as writes to a table.
package debezium

import (
	"io"

	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/intake"
	"github.com/frazildb/frazil/internal/row"
)

// Dialect takes every event for one of the table's, whatever its source. keyNamed says that the request names the key
// of a table that it creates.
func Dialect(settings *Settings, keyNamed bool) intake.Dialect {
	return input{Settings: settings, keyNamed: keyNamed}.dialect()
}

type input struct {
	*Settings
	keyNamed bool
	lines    []int // if not nil, the line to report for each line of the input
}

func (in input) dialect() intake.Dialect { return intake.Dialect{Decode: in.decode, Survey: in.survey} }

func (in input) each(r io.Reader, options codec.Options, read func(text []byte, line int) error) error {
	if in.lines == nil {
		return codec.EachValue(r, options, read)
	}
	return codec.EachValue(r, options, func(text []byte, line int) error { return read(text, in.lines[line-1]) })
}

func (in input) decode(r io.Reader, schema *row.Schema, options codec.Options, sink codec.Sink) error {
	d, err := in.newDecoder(schema, options, sink)
	if err != nil {
		return err
	}
	return in.each(r, options, d.decode)
}
