package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A KeyForm says what a lookup's keys are made of.
type KeyForm struct {
	Schema  *row.Schema
	Columns []int
	Prefix  bool // a key may end after any column
}

// Parse reads a key from the text of each of its columns, into the values of a row.
func (f KeyForm) Parse(parts []string) (row.Values, error) {
	if len(parts) > len(f.Columns) || (len(parts) < len(f.Columns) && !f.Prefix) {
		return nil, &fault.Input{Cause: f.errLength()}
	}
	values := f.Schema.NewValues()
	for n, i := range f.Columns[:len(parts)] {
		var err error
		if values[i], err = f.Schema.Fields[i].ParseText([]byte{}, []byte(parts[n]), nil); err != nil {
			return nil, &fault.Input{Column: f.Schema.Fields[i].Name, Value: fault.Excerpt([]byte(parts[n])), Cause: err}
		}
	}
	return values, nil
}

func (f KeyForm) errLength() error {
	key := &row.Type{}
	for _, i := range f.Columns {
		key.Fields = append(key.Fields, f.Schema.Fields[i])
	}
	if f.Prefix {
		return fmt.Errorf("a prefix needs one value, not null, for each of the first of (%s), in that order", fieldNames(key))
	}
	return fmt.Errorf("a key needs one value, not null, for each of (%s), in that order", fieldNames(key))
}

// check refuses values that are no key of the form.
func (f KeyForm) check(values row.Values) error {
	for n, i := range f.Columns {
		if (values[i] == nil && (n == 0 || !f.Prefix)) || (n > 0 && values[i] != nil && values[f.Columns[n-1]] == nil) {
			return f.errLength()
		}
	}
	return nil
}

// DecodeRows visits the keys of a lookup that are sent as rows with the key's columns.
func (f KeyForm) DecodeRows(r io.Reader, options Options, visit func(row.Values) error) error {
	loose := slices.Clone(f.Schema.Fields)
	for i := range loose {
		loose[i].Required = false
	}
	return Decode(r, &row.Schema{Type: row.StructOf(loose)}, options, func(w *row.Write) error {
		if err := f.check(w.Values); err != nil {
			return &fault.Input{Cause: err}
		}
		return visit(w.Values)
	})
}

// A Lookup is one that is sent as JSON: {"keys": [[…], …]}, perhaps with "prefix" or "index".
type Lookup struct {
	Prefix bool
	Index  string
	text   []byte
}

var errLookupShape = errors.New(`a lookup is written as {"keys": [[…], …]}, and may have "prefix": true or "index": "column"`)

// ReadLookup reads all but a lookup's keys, whose form may follow them.
func ReadLookup(r io.Reader, charset string) (l Lookup, err error) {
	if r, err = Text(r, charset); err != nil {
		return l, err
	}
	if l.text, err = io.ReadAll(r); err != nil {
		return l, &fault.Input{Cause: readFailure(err)}
	}
	if !bytes.Contains(l.text, []byte(`"prefix"`)) && !bytes.Contains(l.text, []byte(`"index"`)) && bytes.IndexByte(l.text, '\\') < 0 {
		return l, nil // there are only keys, and Keys finds any fault
	}
	return l, l.members(func(j *jsonReader) error {
		if err := j.SkipValue(); err != nil {
			return j.fail("", err)
		}
		return nil
	})
}

// members reads the lookup's object, and has readKeys read its keys.
func (l *Lookup) members(readKeys func(*jsonReader) error) error {
	j, hasKeys := newJSONText(l.text), false
	err := j.expect("{")
	for err == nil && j.PeekKind() == '"' {
		var name, value []byte
		if name, err = j.scalar(); err != nil {
			return j.fail("", err)
		}
		switch member, kind := string(name), j.PeekKind(); {
		case member == "keys" && !hasKeys:
			hasKeys, err = true, readKeys(j)
			continue
		case member == "prefix" && (kind == 't' || kind == 'f'):
			l.Prefix, err = kind == 't', j.SkipValue()
		case member == "index" && kind == '"':
			value, err = j.scalar()
			l.Index = string(value)
		default:
			err = errLookupShape
		}
		if err != nil {
			return j.fail("", err)
		}
	}
	if err == nil {
		err = j.expect("}")
	}
	if err != nil {
		return err
	}
	if _, err := j.ReadToken(); !errors.Is(err, io.EOF) || !hasKeys {
		return j.fail("", errLookupShape)
	}
	return nil
}

// Keys visits the lookup's keys.
func (l Lookup) Keys(form KeyForm, visit func(row.Values) error) error {
	return l.members(func(j *jsonReader) error {
		if err := j.expect("["); err != nil {
			return err
		}
		for values, scratch := form.Schema.NewValues(), make([]byte, 0, 64); j.PeekKind() != ']'; {
			if err := j.key(form, values, scratch); err != nil {
				return err
			}
			if err := visit(values); err != nil {
				return err
			}
		}
		return j.expect("]")
	})
}

func (j *jsonReader) expect(want string) error {
	j.last = nil
	token, err := j.ReadToken()
	if errors.Is(err, io.EOF) || (err == nil && token.String() != want) {
		err = errLookupShape
	}
	if err != nil {
		return j.fail("", err)
	}
	return nil
}

// key reads an array of a key's values, or the bare value of a key of one column.
func (j *jsonReader) key(form KeyForm, values row.Values, scratch []byte) (err error) {
	bare := j.PeekKind() != '[' && (len(form.Columns) == 1 || form.Prefix)
	if !bare {
		if err := j.expect("["); err != nil {
			return err
		}
	}
	for n, i := range form.Columns {
		ended := j.PeekKind() == ']' || (bare && n > 0)
		if values[i] = nil; !ended {
			values[i], scratch, err = j.value(scratch, form.Schema.Fields[i].Type)
		}
		if err == nil && values[i] == nil && (!ended || !form.Prefix || n == 0) {
			err = form.errLength()
		}
		if err != nil {
			return j.fail(form.Schema.Fields[i].Name, err)
		}
	}
	if bare {
		return nil
	}
	if kind := j.PeekKind(); kind != ']' && kind != 0 {
		return j.fail("", form.errLength())
	}
	return j.expect("]")
}
