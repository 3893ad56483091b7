package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

func (d *decoder) decodeCSV(r io.Reader) error {
	c, err := openCSV(r, d.schema.Type, d.options)
	if err != nil {
		return err
	}
	fields, bad, err := d.fields(c.names)
	if err != nil {
		return c.fields[c.places[bad]].fail(fault.Excerpt([]byte(c.names[bad])), fmt.Errorf("%w%s", err, headerHint(c.names)))
	}
	notations := c.notations(d.notation)
	scratch := make([]byte, 0, 256)
	return c.eachRecord(d.skip, func() error {
		scratch = scratch[:0]
		var op []byte
		for i, field := range fields {
			text := c.field(c.places[i])
			if field == opField {
				op = text
				continue
			}
			t := d.schema.Fields[field].Type
			if text == nil || (t.Kind != row.String && t.Kind != row.Binary && c.spellsNull(bytes.TrimSpace(text))) {
				d.values[field] = nil
				continue
			}
			grown, err := csvValue(scratch, t, text, &notations[i])
			if err != nil {
				return c.failValue(i, err)
			}
			d.values[field], scratch = grown[len(scratch):], grown
		}
		return d.emit(op, c.fields[0].line)
	})
}

// csvValue appends a field's value. A nested one is written as JSON.
func csvValue(dst []byte, t *row.Type, text []byte, n *notation) ([]byte, error) {
	if !t.Nested() {
		grown, err := n.parse(dst, t, text)
		if err != nil && looksNull(text) {
			err = fmt.Errorf("%w; if it means null, say so with null=%s or --null", err, url.QueryEscape(string(bytes.TrimSpace(text))))
		}
		return grown, err
	}
	j := newJSONReader(bytes.NewReader(text), &notation{zone: n.zone})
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
	switch strings.ToLower(string(bytes.TrimSpace(text))) {
	case "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "nil", `\n`, "-", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!":
		return true
	}
	return false
}

// A csvTable is records under a header.
type csvTable struct {
	*csvReader
	names   []string // none if the input is empty
	places  []int    // of each name among the fields
	unnamed []int    // the places without a name, which must stay empty
}

// openCSV reads an input as far as its header. Known may be nil.
func openCSV(r io.Reader, known *row.Type, options Options) (*csvTable, error) {
	start, r, err := readStart(r, known, options.Delimiter)
	if err != nil {
		return nil, err
	}
	c := &csvTable{csvReader: newCSVReader(r, start, options.piece())}
	if c.null, err = options.Null, c.skipAbove(); err == nil {
		err = c.next()
	}
	if errors.Is(err, io.EOF) {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	c.quotesAll = start.quotesAll()
	for i, name := range c.texts() {
		switch {
		case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
			return nil, c.fields[i].fail("", row.ErrNotUTF8)
		case strings.TrimSpace(name) == "":
			c.unnamed = append(c.unnamed, i)
		default:
			c.names, c.places = append(c.names, name), append(c.places, i)
		}
	}
	if len(c.names) == 0 {
		return nil, c.fields[0].fail("", fmt.Errorf("no column has a name%s", headerHint(nil)))
	}
	return c, nil
}

// notations gives each named column its own copy of a notation.
func (c *csvTable) notations(n notation) (all []notation) {
	for _, place := range c.places {
		n.start, n.column = c.start, place
		all = append(all, n)
	}
	return all
}

// failValue places an error at the record's value for a name.
func (c *csvTable) failValue(name int, cause error) *fault.Input {
	input := c.fields[c.places[name]].fail(c.names[name], cause)
	input.Value = fault.Excerpt(c.field(c.places[name]))
	return input
}

// headerHint says why a header may have been misread.
func headerHint(names []string) string {
	if len(names) == 1 && strings.ContainsAny(names[0], anyDelimiters) {
		return ". Say what divides the fields with delimiter= or --delimiter"
	}
	return ". The first line, or the first below a title, must name the columns"
}

// eachRecord calls read for each record, once it is known to have a field for each name.
func (c *csvTable) eachRecord(skip skipper, read func() error) error {
	for {
		err := c.next()
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a cut-off input
			return nil
		case err == nil:
			if err = c.checkFields(); err == nil {
				err = read()
			}
		case !errors.Is(err, errAfterQuote) || !c.endsWithLine():
			return err
		}
		if err != nil {
			if err := skip(err, c.raw); err != nil {
				return err
			}
		}
	}
}

func (c *csvTable) checkFields() error {
	n, width := len(c.fields), len(c.names)+len(c.unnamed)
	if n > width || n <= c.places[len(c.places)-1] {
		cause := fmt.Errorf("the line has %d fields, and the header has %d", n, width)
		if n < width {
			next, _ := slices.BinarySearch(c.places, n)
			input := c.fields[n-1].fail(c.names[next], cause)
			if n == 1 {
				input.Cause = fmt.Errorf("%w: remove %q if it is no row", cause, fault.Excerpt(c.text))
			}
			return input
		}
		return c.fields[width].fail("", fmt.Errorf("%w%s, and a field that holds the delimiter needs quotes", cause, headerHint(c.names)))
	}
	for _, place := range c.unnamed {
		if place < n && len(bytes.TrimSpace(c.field(place))) > 0 {
			input := c.fields[place].fail("", fmt.Errorf("its column has no name%s", headerHint(nil)))
			input.Value = fault.Excerpt(c.field(place))
			return input
		}
	}
	return nil
}
