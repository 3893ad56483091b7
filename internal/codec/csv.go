package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

func (d *decoder) decodeCSV(r io.Reader) error {
	c, err := newCSVReader(r, d.options)
	if err != nil {
		return err
	}
	names, err := c.header()
	if err != nil {
		return err
	}
	fields, bad, err := d.fields(names)
	if err != nil {
		return c.fields[bad].fail(fault.Excerpt([]byte(names[bad])), fmt.Errorf("%w%s", err, headerHint(names)))
	}
	scratch := make([]byte, 0, 256)
	return c.eachRecord(names, func() error {
		scratch = scratch[:0]
		var op []byte
		for i, field := range fields {
			text := c.field(i)
			if field == opField {
				op = text
				continue
			}
			t := d.schema.Fields[field].Type
			if text == nil || (t.Kind != row.String && t.Kind != row.Binary && c.spellsNull(bytes.TrimSpace(text))) {
				d.values[field] = nil
				continue
			}
			grown, err := d.csvValue(scratch, t, text)
			if err != nil {
				input := c.fields[i].fail(names[i], err)
				input.Value = fault.Excerpt(text)
				return input
			}
			d.values[field], scratch = grown[len(scratch):], grown
		}
		return d.emit(op, c.fields[0].line)
	})
}

// csvValue appends a field's value. A nested one is written as JSON.
func (d *decoder) csvValue(dst []byte, t *row.Type, text []byte) ([]byte, error) {
	if !t.Nested() {
		grown, err := t.ParseText(dst, text, d.zone)
		if err != nil && looksNull(text) {
			err = fmt.Errorf("%w; if it means null, say so with null=%s or --null", err, text)
		}
		return grown, err
	}
	j := newJSONReader(bytes.NewReader(text), d.zone)
	value, grown, err := j.value(dst, t)
	if err == nil && (value == nil || int(j.InputOffset()) != len(bytes.TrimRight(text, " \t\r\n"))) {
		err = fmt.Errorf("not one JSON %s", t)
	}
	if err != nil {
		return nil, j.fail("", err).Cause
	}
	return grown, nil
}

func looksNull(text []byte) bool {
	switch strings.ToLower(string(text)) {
	case "na", "n/a", "#n/a", "null", "none", "nil", `\n`, "-":
		return true
	}
	return false
}

// header reads the column names. An empty input has none.
func (c *csvReader) header() ([]string, error) {
	if err := c.next(); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	names := make([]string, len(c.fields))
	for i, f := range c.fields {
		if names[i] = string(c.text[f.start:f.end]); !utf8.ValidString(names[i]) || strings.ContainsRune(names[i], 0) {
			return nil, f.fail("", row.ErrNotUTF8)
		}
	}
	return names, nil
}

// headerHint says why a header may have been misread.
func headerHint(names []string) string {
	if len(names) == 1 && strings.ContainsAny(names[0], ",;\t|") {
		return ". If the fields are not divided by commas, say so with delimiter= or --delimiter"
	}
	return ". The first line must name the columns"
}

// eachRecord calls read for each record, once it is known to have a field for each name.
func (c *csvReader) eachRecord(names []string, read func() error) error {
	for {
		if err := c.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if n := len(c.fields); n != len(names) {
			cause := fmt.Errorf("the line has %d fields, and the header has %d", n, len(names))
			if n < len(names) {
				return c.fields[n-1].fail(names[n], cause)
			}
			return c.fields[len(names)].fail("", fmt.Errorf("%w%s, and a field that holds the delimiter needs quotes", cause, headerHint(names)))
		}
		if err := read(); err != nil {
			return err
		}
	}
}
