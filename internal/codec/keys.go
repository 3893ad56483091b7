package codec

import (
	"errors"
	"fmt"
	"io"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// ParseKey reads a key from the text of each of its columns, into the values of a row.
func ParseKey(schema *row.Schema, parts []string) (row.Values, error) {
	if len(parts) != len(schema.Key) {
		return nil, &fault.Input{Cause: errKeyLength(schema)}
	}
	values := schema.NewValues()
	for n, i := range schema.Key {
		var err error
		if values[i], err = schema.Fields[i].ParseText([]byte{}, []byte(parts[n]), nil); err != nil {
			return nil, &fault.Input{Column: schema.Fields[i].Name, Value: fault.Excerpt([]byte(parts[n])), Cause: err}
		}
	}
	return values, nil
}

func errKeyLength(schema *row.Schema) error {
	key := &row.Type{}
	for _, i := range schema.Key {
		key.Fields = append(key.Fields, schema.Fields[i])
	}
	return fmt.Errorf("a key needs one value, not null, for each of (%s), in that order", fieldNames(key))
}

// DecodeKeys visits the keys of a lookup: {"keys": [[…], …]} as JSON, or else rows that hold the key's columns.
func DecodeKeys(r io.Reader, schema *row.Schema, options Options, visit func(row.Values) error) error {
	if options.Format != JSON {
		keysOnly := *schema
		keysOnly.Type = &row.Type{Kind: row.Struct}
		for _, f := range schema.Fields {
			f.Required = false
			keysOnly.Fields = append(keysOnly.Fields, f)
		}
		return Decode(r, &keysOnly, options, func(w *row.Write) error { return visit(w.Values) })
	}
	r, err := Text(r, options.Charset)
	if err != nil {
		return err
	}
	j := newJSONReader(r, &notation{})
	if err := j.expect("{", "keys", "["); err != nil {
		return err
	}
	values := schema.NewValues()
	for j.PeekKind() != ']' {
		if err := j.key(schema, values); err != nil {
			return err
		}
		if err := visit(values); err != nil {
			return err
		}
	}
	if err := j.expect("]", "}"); err != nil {
		return err
	}
	if _, err := j.ReadToken(); !errors.Is(err, io.EOF) {
		return j.fail("", errLookupShape)
	}
	return nil
}

var errLookupShape = errors.New(`a lookup is written as {"keys": [[…], …]}`)

func (j *jsonReader) expect(tokens ...string) error {
	j.last = nil
	for _, want := range tokens {
		token, err := j.ReadToken()
		if errors.Is(err, io.EOF) || (err == nil && token.String() != want) {
			err = errLookupShape
		}
		if err != nil {
			return j.fail("", err)
		}
	}
	return nil
}

// key reads an array of a key's values, or the bare value of a key of one column.
func (j *jsonReader) key(schema *row.Schema, values row.Values) (err error) {
	bare := j.PeekKind() != '[' && len(schema.Key) == 1
	if !bare {
		if err := j.expect("["); err != nil {
			return err
		}
	}
	for _, i := range schema.Key {
		if values[i] = nil; j.PeekKind() != ']' {
			values[i], _, err = j.value([]byte{}, schema.Fields[i].Type)
		}
		if err == nil && values[i] == nil {
			err = errKeyLength(schema)
		}
		if err != nil {
			return j.fail(schema.Fields[i].Name, err)
		}
	}
	if bare {
		return nil
	}
	if kind := j.PeekKind(); kind != ']' && kind != 0 {
		return j.fail("", errKeyLength(schema))
	}
	return j.expect("]")
}
