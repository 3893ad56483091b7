// Package codec reads users' rows from JSON, CSV and Arrow, and writes rows as JSON.
package codec

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	_ "time/tzdata" // so that a time zone means the same on every machine

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A Format is a media type that rows arrive in.
type Format string

// The formats.
const (
	JSON  Format = "application/json"
	CSV   Format = "text/csv"
	Arrow Format = "application/vnd.apache.arrow.stream"
)

// maxPiece bounds what a decoder buffers: one CSV record, JSON value or Arrow batch.
const maxPiece = 1 << 30

// Options say how to read an input.
type Options struct {
	Format    Format
	Charset   string // of JSON or CSV without a byte-order mark; empty for UTF-8
	Timezone  string // of timestamptz values that have no offset
	Null      string // what stands for null in CSV, besides an empty field
	Delimiter string // between CSV fields; empty for a comma
	MaxPiece  int64  // the most bytes of one record or batch; 0 for 1 GiB
	Scratch   string // a folder for an input that must be held whole; empty for the system's
	Partial   bool   // a row may leave required columns out
	Retracts  bool   // the table aggregates, so a row may undo another
	// Skip, if not nil, takes each row that is at fault, with its text, and decoding goes on unless Skip fails.
	Skip func(bad *fault.Input, text []byte) error
	// Reserve, if not nil, is asked for the memory that a large record or batch needs, before that is allocated.
	Reserve func(bytes int64) error
}

// Meaning spells out the options under which one input gives different rows.
func (o Options) Meaning() string {
	return fmt.Sprintf("%q", []string{string(o.Format), o.Charset, o.Timezone, o.Null, o.Delimiter})
}

func (o Options) piece() int64 {
	if o.MaxPiece == 0 {
		return maxPiece
	}
	return o.MaxPiece
}

// A Sink takes each row of an input, which is valid during the call. It refuses a row with a *fault.Input.
type Sink func(*row.Write) error

// A Decoder reads every row of an input.
type Decoder func(r io.Reader, schema *row.Schema, options Options, sink Sink) error

// Decode reads every row of an input. An error about the input is a *fault.Input.
func Decode(r io.Reader, schema *row.Schema, options Options, sink Sink) error {
	d := &decoder{schema: schema, options: options, sink: sink, values: schema.NewValues(), given: make([]bool, len(schema.Fields))}
	d.meter.reserve = options.Reserve
	var err error
	if d.zone, err = loadZone(options.Timezone); err != nil {
		return err
	}
	if options.Format == Arrow {
		return d.decodeArrow(r)
	}
	if r, err = Text(r, options.Charset); err != nil {
		return err
	}
	if r = (meteredText{r, &d.meter}); options.Format == CSV {
		return d.decodeCSV(r)
	}
	return d.decodeJSON(r)
}

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return nil, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fault.Invalid.New("the time zone %q is unknown: use a name such as UTC or Europe/Berlin", name)
	}
	return zone, nil
}

// Text turns bytes into UTF-8 by their byte-order mark, or else by charset. It leaves invalid UTF-8 to the parsers.
func Text(r io.Reader, charset string) (io.Reader, error) {
	var decode transform.Transformer = transform.Nop
	if charset != "" {
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return nil, fault.UnsupportedMedia.New("the charset %q is unknown", charset)
		}
		if encoding != unicode.UTF8 {
			decode = encoding.NewDecoder()
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(decode)), nil
}

// Decompress undoes a content coding: gzip, zstd, or none.
func Decompress(r io.Reader, coding string) (io.ReadCloser, error) {
	switch strings.ToLower(coding) {
	case "", "identity":
		return io.NopCloser(r), nil
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, fault.Invalid.New("the input is not gzip: %w", err)
		}
		return unzipped, nil
	case "zstd":
		unzipped, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return unzipped.IOReadCloser(), nil
	}
	return nil, fault.UnsupportedMedia.New("the Content-Encoding %q is unknown: use gzip or zstd", coding)
}

// A decoder holds what the formats share.
type decoder struct {
	schema  *row.Schema
	options Options
	zone    *time.Location
	sink    Sink
	meter   meter
	values  row.Values
	given   []bool
	row     row.Write
}

// opField is the index that stands for row.OpColumn.
const opField = -1

// field finds the column that an input's name means.
func (d *decoder) field(name string) (int, error) {
	if row.Alike(name, row.OpColumn) {
		return opField, nil
	}
	if i := d.schema.Match(name); i >= 0 {
		return i, nil
	}
	if strings.TrimSpace(name) == "" {
		return 0, errors.New("a column has no name")
	}
	return 0, fmt.Errorf("the table has no such column; it has %s", fieldNames(d.schema.Type))
}

// fields maps a header to columns, and on failure also gives the place of the name at fault.
func (d *decoder) fields(names []string) (fields []int, bad int, err error) {
	seen := make(map[int]bool)
	for i, name := range names {
		field, err := d.field(name)
		if err == nil && seen[field] {
			err = errTwice
		}
		if err != nil {
			return nil, i, err
		}
		if fields, seen[field] = append(fields, field), true; field != opField {
			d.given[field] = true
		}
	}
	return fields, 0, nil
}

var errTwice = errors.New("it appears twice")

func fieldNames(t *row.Type) string {
	const most = 30
	var names []string
	for _, f := range t.Fields[:min(len(t.Fields), most)] {
		names = append(names, f.Name)
	}
	if len(t.Fields) > most {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

// emit checks the row in d.values, which starts on line, and hands it on.
func (d *decoder) emit(op []byte, line int) error {
	if d.options.Format != Arrow {
		d.meter.nextPiece()
	}
	action := row.Put
	switch text := string(op); {
	case text == "", text == "upsert", text == "insert", text == "update", text == string(row.Insert), text == string(row.UpdateAfter):
	case d.options.Retracts && (text == "retract" || text == string(row.UpdateBefore)):
		action = row.Retract
	case text == string(row.UpdateBefore) && d.schema.Keyed():
		return nil // the row that follows replaces it
	case text == "delete", text == string(row.Delete), text == string(row.UpdateBefore):
		action = row.Remove
	default:
		return &fault.Input{Line: line, Column: row.OpColumn, Value: fault.Excerpt(op), Cause: errors.New(`write "upsert" or "delete", or to an aggregate table "retract"`)}
	}
	d.row = row.Write{Action: action, Values: d.values, Given: d.given, Line: line}
	return Emit(&d.row, d.schema, d.options, d.sink)
}

// Emit hands a row to a sink, if it has what its action needs.
func Emit(w *row.Write, schema *row.Schema, options Options, sink Sink) error {
	line := w.Line
	if w.Action == row.Remove && !schema.Keyed() {
		return &fault.Input{Line: line, Column: row.OpColumn, Cause: errors.New("an append table has no key to delete by")}
	}
	for _, i := range schema.Key {
		if w.Values[i] == nil {
			return &fault.Input{Line: line, Column: schema.Fields[i].Name, Cause: errors.New("a key column must be present and not null")}
		}
	}
	whole := w.Action == row.Put && !options.Partial
	for i, value := range w.Values {
		if value == nil && schema.Fields[i].Required && (whole || (w.Given[i] && w.Action != row.Remove)) {
			return &fault.Input{Line: line, Column: schema.Fields[i].Name, Cause: row.ErrRequired}
		}
	}
	err := sink(w)
	if input, ok := errors.AsType[*fault.Input](err); ok && input.Line == 0 {
		input.Line = line
	}
	return err
}

// readFailure describes an error of the reader below a decoder.
func readFailure(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the input is cut off")
	}
	return err
}

// Discard is an Options.Skip that keeps nothing.
func Discard(*fault.Input, []byte) error { return nil }
