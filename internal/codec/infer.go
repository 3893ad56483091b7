package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// errSampled ends the reading of a sample.
var errSampled = errors.New("the sample is complete")

// Infer proposes columns for an input from about its first sample bytes. Their field ids mean nothing.
func Infer(r io.Reader, options Options, sample int64) ([]iceberg.NestedField, error) {
	if options.Format == Arrow {
		return inferArrow(r, options)
	}
	r, err := Text(r, options.Charset)
	if err != nil {
		return nil, err
	}
	root := &shape{}
	if root.zone, err = loadZone(options.Timezone); err != nil {
		return nil, err
	}
	if options.Format == CSV {
		err = root.sampleCSV(r, options, sample)
	} else {
		err = root.sampleJSON(r, sample)
	}
	if err != nil && !errors.Is(err, errSampled) {
		return nil, err
	}
	return root.columns(), nil
}

func inferArrow(r io.Reader, options Options) (columns []iceberg.NestedField, _ error) {
	err := eachBatch(r, options.piece(), &meter{}, func(batch arrow.RecordBatch) error {
		for _, f := range batch.Schema().Fields() {
			if f.Name == row.OpColumn {
				continue
			}
			if f.Type.ID() == arrow.NULL {
				f.Type = arrow.BinaryTypes.String
			}
			one, err := icetable.ArrowSchemaToIcebergWithFreshIDs(arrow.NewSchema([]arrow.Field{f}, nil), true)
			if err != nil {
				return &fault.Input{Column: f.Name, Cause: err}
			}
			columns = append(columns, iceberg.NestedField{Name: f.Name, Type: one.Field(0).Type})
		}
		return errSampled
	})
	if !errors.Is(err, errSampled) {
		return nil, err
	}
	return columns, nil
}

// A shape is what the values of one column or field have had in common.
type shape struct {
	name       string
	zone       *time.Location // makes a time without an offset a timestamptz
	candidates []*row.Type    // the primitive types that hold every value so far, best first
	sampled    bool
	fields     []*shape
	byName     map[string]*shape
	element    *shape
}

func (s *shape) field(name string) *shape {
	if s.byName[name] == nil {
		if s.byName == nil {
			s.byName = make(map[string]*shape)
		}
		s.byName[name] = &shape{name: name, zone: s.zone}
		s.fields = append(s.fields, s.byName[name])
	}
	return s.byName[name]
}

// observe narrows the candidates to those that hold text. Text in JSON's quotes is never a number or a boolean.
func (s *shape) observe(text []byte, quoted bool) {
	if !s.sampled {
		p := iceberg.PrimitiveTypes
		for _, source := range []iceberg.Type{p.Int64, iceberg.DecimalTypeOf(38, 0), p.Float64, p.Bool, p.Date, p.TimestampTz, p.Timestamp} {
			t, _ := row.NewType(source) // each of these is supported
			s.candidates = append(s.candidates, t)
		}
		s.sampled = true
	}
	text = bytes.TrimSpace(text)
	if n := len(s.candidates); n == 0 || (!quoted && s.candidates[n-1].Kind != row.Boolean && s.candidates[n-1].Kind <= row.Decimal && isSmallCount(text)) {
		return // nothing is left to rule out, or only numbers are, and each of them holds this one
	}
	kept := s.candidates[:0]
	var scratch [16]byte
	for _, t := range s.candidates {
		if (t.Kind > row.Decimal || !quoted) && plausible(t.Kind, text) {
			if _, err := t.ParseText(scratch[:0], text, s.zone); err == nil {
				kept = append(kept, t)
			}
		}
	}
	s.candidates = kept
}

func isSmallCount(text []byte) bool {
	if len(text) == 0 || len(text) > 15 || (text[0] == '0' && len(text) > 1) {
		return false
	}
	return !slices.ContainsFunc(text, func(c byte) bool { return c < '0' || c > '9' })
}

// plausible refuses what would parse but lose something: the zeros of 00123, the plus of a telephone number, the
// digits that a double cannot hold, the time of a midnight.
func plausible(kind row.Kind, text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	coded := len(digits) > 1 && (digits[0] == '+' || (digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9'))
	whole := !bytes.ContainsAny(digits, ".eE")
	switch kind {
	case row.Long, row.Decimal:
		return whole && !coded
	case row.Double:
		mantissa, _, _ := bytes.Cut(bytes.ToLower(digits), []byte("e"))
		significant := len(bytes.ReplaceAll(bytes.Trim(mantissa, "0."), []byte("."), nil))
		return !coded && significant <= 17 && (!whole || len(digits) <= 15)
	case row.Boolean:
		return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
	case row.Date:
		return !bytes.Contains(text, []byte(":"))
	}
	return true
}

func (s *shape) sampleCSV(r io.Reader, options Options, sample int64) error {
	c, err := newCSVReader(r, options)
	if err != nil {
		return err
	}
	names, err := c.header()
	if err != nil {
		return err
	}
	if len(names) == 1 && options.Delimiter == "" && strings.ContainsAny(names[0], ";\t|") {
		return c.fields[0].fail("", fmt.Errorf("the header %q is one field%s", fault.Excerpt([]byte(names[0])), headerHint(names)))
	}
	for i, name := range names {
		if s.field(strings.TrimSpace(name)); len(s.fields) <= i {
			return c.fields[i].fail(name, errTwice)
		} else if s.fields[i].name == "" {
			return c.fields[i].fail("", fmt.Errorf("a column has no name%s", headerHint(names)))
		}
	}
	return c.eachRecord(names, func() error {
		for i, f := range s.fields {
			if text := c.field(i); !c.spellsNull(bytes.TrimSpace(text)) {
				f.observe(text, false)
			}
		}
		if sample -= int64(len(c.text) + len(names)); sample < 0 {
			return errSampled
		}
		return nil
	})
}

func (s *shape) sampleJSON(r io.Reader, sample int64) error {
	j := newJSONReader(r, nil)
	return j.eachObject(func(int) error {
		if err := s.observeMembers(j); err != nil {
			return j.fail("", err)
		}
		if j.InputOffset() > sample {
			return errSampled
		}
		return nil
	})
}

// observeMembers reads an object from after its opening brace.
func (s *shape) observeMembers(j *jsonReader) error {
	for j.PeekKind() != '}' {
		name, err := j.scalar()
		if err != nil {
			return err
		}
		if err := s.field(string(name)).observeJSON(j); err != nil {
			return err
		}
	}
	_, err := j.ReadToken()
	return err
}

func (s *shape) observeJSON(j *jsonReader) error {
	kind := j.PeekKind()
	if kind != '{' && kind != '[' {
		text, err := j.scalar()
		if err == nil && kind != 'n' {
			s.observe(text, kind == '"')
		}
		return err
	}
	if _, err := j.ReadToken(); err != nil {
		return err
	}
	if kind == '{' {
		s.field(row.OpColumn) // never a column, so it marks an object even if that is empty
		return s.observeMembers(j)
	}
	if s.element == nil {
		s.element = &shape{zone: s.zone}
	}
	for j.PeekKind() != ']' {
		if err := s.element.observeJSON(j); err != nil {
			return err
		}
	}
	_, err := j.ReadToken()
	return err
}

func (s *shape) columns() (columns []iceberg.NestedField) {
	for _, f := range s.fields {
		if f.name != row.OpColumn {
			columns = append(columns, iceberg.NestedField{Name: f.name, Type: f.icebergType()})
		}
	}
	return columns
}

func (s *shape) icebergType() iceberg.Type {
	text := iceberg.PrimitiveTypes.String
	switch columns := s.columns(); {
	case len(columns) > 0:
		return &iceberg.StructType{FieldList: columns}
	case len(s.fields) > 0:
		return &iceberg.MapType{KeyType: text, ValueType: text}
	case s.element != nil:
		return &iceberg.ListType{Element: s.element.icebergType()}
	case len(s.candidates) > 0:
		return s.candidates[0].Iceberg
	}
	return text
}
