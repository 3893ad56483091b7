package codec

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/frazildb/frazil/internal/fault"
)

var (
	errTotals = errors.New("the line looks like a row of totals: remove it, or create the table first")
	errUnits  = errors.New("the line has text wherever the others have numbers or dates, like a second header: remove it, or create the table first")
)

func (s *sampler) sampleCSV(r io.Reader) error {
	c, err := openCSV(r, s.known, s.options)
	if err != nil {
		return err
	}
	for i, n := range c.notations(s.root.notation) {
		column := s.root.field(strings.TrimSpace(c.names[i]))
		if column.notation = n; len(s.root.fields) <= i {
			return c.fields[c.places[i]].fail(c.names[i], errTwice)
		}
		if s.known != nil && s.known.Match(c.names[i]) >= 0 {
			column.candidates = nil // it has its type
		}
	}
	// The first row is shown last, to see whether it is like the others.
	var first cells
	rows := 0
	err = c.eachRecord(s.skip, func() error {
		if rows++; rows == 1 {
			first.line = c.fields[0].line
			for _, place := range c.places {
				first.texts = append(first.texts, string(c.field(place)))
			}
		} else if err := s.observeRecord(c); err != nil {
			return err
		}
		return s.passed(len(c.text) + len(c.names))
	})
	if err != nil && !errors.Is(err, errSampled) {
		return err
	}
	if rows > 3 && s.isSecondHeader(first.texts) {
		if s.options.Skip == nil {
			return &fault.Input{Line: first.line, Cause: errUnits}
		}
		first.texts = nil
	}
	for i, text := range first.texts {
		if text := bytes.TrimSpace([]byte(text)); !c.spellsNull(text) {
			s.root.fields[i].observeField(text)
		}
	}
	return s.checkCommas(c)
}

func (s *sampler) observeRecord(c *csvTable) error {
	for i, column := range s.root.fields {
		text := bytes.TrimSpace(c.field(c.places[i]))
		switch {
		case c.spellsNull(text):
		case i == 0 && column.typed() && isTotal(text):
			return c.failValue(i, errTotals)
		default:
			column.observeField(text)
		}
	}
	return nil
}

func isTotal(text []byte) bool {
	return text[0] >= 'A' && slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.TrimSuffix(strings.ToLower(string(text)), ":"))
}

// isSecondHeader reports whether a row would turn several columns into text, and fits none that has a type.
func (s *sampler) isSecondHeader(texts []string) bool {
	spoiled := 0
	for i, text := range texts {
		if trial := *s.root.fields[i]; trial.typed() && strings.TrimSpace(text) != "" && !looksNull([]byte(text)) {
			trial.candidates = slices.Clone(trial.candidates)
			if trial.observeField(bytes.TrimSpace([]byte(text))); trial.typed() {
				return false
			}
			spoiled++
		}
	}
	return spoiled > 1
}

// checkCommas refuses a column such as "1,5" in a file whose fields are divided by commas, where it may well be a list.
func (s *sampler) checkCommas(c *csvTable) error {
	for _, column := range s.root.fields {
		if marks := column.notation.marks; c.start.delimiter == ',' && column.typed() && !marks.given && marks.seen&decimalComma != 0 {
			return &fault.Input{Column: column.name, Cause: errors.New("its values have commas: read them as numbers with decimal=comma, or as text with decimal=point, or --decimal")}
		}
	}
	return nil
}
