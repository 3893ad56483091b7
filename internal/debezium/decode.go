package debezium

import (
	"bytes"
	"errors"
	"slices"

	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A decoder turns events into writes.
type decoder struct {
	converter
	schema   *row.Schema
	options  codec.Options
	sink     codec.Sink
	schemas  schemas
	columns  map[string]int // by the events' names for them
	old, new row.Write
	seen     []bool
	scratch  []byte
}

func (s *Settings) newDecoder(schema *row.Schema, options codec.Options, sink codec.Sink) (*decoder, error) {
	zone, err := options.Zone()
	n := len(schema.Fields)
	return &decoder{
		converter: converter{Settings: s, zone: zone}, schema: schema, options: options, sink: sink, columns: make(map[string]int),
		old: row.Write{Values: schema.NewValues(), Given: make([]bool, n)}, new: row.Write{Values: schema.NewValues(), Given: make([]bool, n)},
		seen: make([]bool, n), scratch: make([]byte, 0, 256),
	}, err
}

// decode applies one event, or sets it aside.
func (d *decoder) decode(text []byte, line int) error {
	d.old.Line, d.new.Line, d.scratch = line, line, d.scratch[:0]
	writes, err := d.writes(text)
	if err != nil {
		return skip(d.options, at(line, err), text)
	}
	if len(writes) > 1 { // so that an event is not set aside after half of it has been taken
		err = codec.Emit(writes[1], d.schema, d.options, func(*row.Write) error { return nil })
	}
	for _, w := range writes {
		switch {
		case err != nil:
		case w.Action == row.Truncate:
			err = d.sink(w)
		default:
			err = codec.Emit(w, d.schema, d.options, d.sink)
		}
	}
	if bad, ok := errors.AsType[*fault.Input](err); ok {
		return skip(d.options, at(line, bad), text)
	}
	return err
}

func at(line int, err error) *fault.Input {
	bad, ok := errors.AsType[*fault.Input](err)
	if !ok {
		bad = &fault.Input{Cause: err}
	}
	bad.Line = line
	return bad
}

// keptText is as much as is kept of a rejected row. A wide table's schema would leave no room in it for the row.
const keptText = 16 << 10

func skip(options codec.Options, bad *fault.Input, text []byte) error {
	if options.Skip == nil {
		return bad
	}
	if len(text) > keptText {
		if e, _ := parseEvent(text); e.text != nil {
			text = e.text
		}
	}
	return options.Skip(bad, text[:min(len(text), keptText)])
}

// writes gives what an event asks for, in order.
func (d *decoder) writes(text value) ([]*row.Write, error) {
	e, err := parseEvent(text)
	if err != nil || e.op == 0 {
		return nil, err
	}
	if e.op == opTruncate {
		_, err = d.read(&d.old, row.Truncate, nil, nil)
		return []*row.Write{&d.old}, err
	}
	rows, err := d.schemas.ofRows(&e)
	switch {
	case err != nil:
		return nil, err
	case !d.schema.Keyed() && (e.op == opUpdate || e.op == opDelete):
		return nil, errors.New("an append table has no key to update or delete by: create the table with the source's primary key")
	case e.op == opDelete:
		_, err = d.read(&d.old, row.Remove, e.before, rows)
		return []*row.Write{&d.old}, err
	}
	unchanged, err := d.read(&d.new, row.Put, e.after, rows)
	if err != nil {
		return nil, err
	}
	writes := []*row.Write{&d.new}
	if e.op == opUpdate {
		undo, err := d.undoes(e.before, rows)
		if err != nil {
			return nil, err
		} else if undo {
			writes = []*row.Write{&d.old, &d.new}
		}
	}
	if unchanged == "" {
		return writes, nil
	}
	if e.op != opUpdate || len(writes) > 1 {
		return nil, &fault.Input{Column: unchanged, Cause: errUnavailable}
	}
	d.new.Action = row.Patch
	return writes, nil
}

var (
	errTwice       = errors.New("it appears twice")
	errUnavailable = errors.New("the event has a placeholder for this large value, and its key is new, as after a change of key, so there is no row to keep the value from: " +
		"have the connector fetch it with ReselectColumnsPostProcessor, or give the source table REPLICA IDENTITY FULL for later changes")
)

// undoes reads an update's old row, and reports whether that is to be written before the new one.
func (d *decoder) undoes(before value, rows *field) (bool, error) {
	if d.options.Retracts {
		unchanged, err := d.read(&d.old, row.Retract, before, rows)
		if err == nil && (before.kind() != '{' || unchanged != "") {
			err = errors.New(`an update of an aggregate table needs the whole old row in "before": give the source table REPLICA IDENTITY FULL`)
		}
		return true, err
	}
	if _, err := d.read(&d.old, row.Remove, before, rows); err != nil {
		return false, err
	}
	moved := false
	for _, i := range d.schema.Key {
		if d.old.Values[i] == nil {
			return false, nil
		}
		moved = moved || !bytes.Equal(d.old.Values[i], d.new.Values[i])
	}
	return moved, nil
}

// read fills w from a row, and names a column that held a placeholder. For a Remove it takes only the key, because
// Debezium fills the columns that the source did not log with zeros and defaults, which must not pass for a version.
func (d *decoder) read(w *row.Write, action row.Action, columns value, rows *field) (unchanged string, _ error) {
	w.Action = action
	clear(w.Values)
	clear(w.Given)
	clear(d.seen)
	for key, v := range columns.parts() {
		name := key.text()
		i, err := d.index(name)
		if action == row.Remove && (err != nil || !slices.Contains(d.schema.Key, i)) {
			continue
		}
		if err == nil && d.seen[i] {
			err = errTwice
		}
		if err != nil {
			return "", &fault.Input{Column: fault.Excerpt(name), Cause: err}
		}
		column := &d.schema.Fields[i]
		if d.seen[i], d.column = true, column.Name; d.placeholder.is(v) {
			unchanged = column.Name
			continue
		}
		if w.Values[i], d.scratch, err = d.convert(d.scratch, v, rows.part(name), column.Type); err != nil {
			return "", &fault.Input{Column: column.Name, Value: fault.Excerpt(v.text()), Cause: err}
		}
		w.Given[i] = true
	}
	return unchanged, nil
}

func (d *decoder) index(name []byte) (i int, err error) {
	i, known := d.columns[string(name)]
	if !known {
		if i, err = codec.Column(d.schema, string(name)); err == nil && len(d.columns) < 2*len(d.seen) {
			d.columns[string(name)] = i
		}
	}
	return i, err
}
