package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A field is a Kafka Connect schema. A nil one stands for that of an event that came without.
type field struct {
	Field      string // its name in its struct
	Type       string
	Name       string // of its logical type
	Parameters map[string]string
	Fields     []*field
	Items      *field
	Keys       *field
	Values     *field

	form   form
	unit   time.Duration // of a time or timestamp that is a number
	scale  int           // of a decimal
	byName map[string]*field
}

// A form is what a field's values mean, where their JSON type does not tell.
type form uint8

const (
	unknown form = iota // there is no schema
	plain
	decimal
	variableDecimal
	bits
	uuidText
	date
	clock
	timestamp
	zonedClock
	zonedTimestamp
)

func logicalType(name string) (form, time.Duration) {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "org.apache.kafka.connect."), "io.debezium.")
	switch name {
	case "data.Decimal":
		return decimal, 0
	case "data.VariableScaleDecimal":
		return variableDecimal, 0
	case "data.Bits":
		return bits, 0
	case "data.Uuid":
		return uuidText, 0
	case "data.Date", "time.Date", "time.IsoDate", "time.StructuredDate":
		return date, 0
	case "data.Time", "time.Time", "time.IsoTime", "time.StructuredTime":
		return clock, time.Millisecond
	case "time.MicroTime":
		return clock, time.Microsecond
	case "time.NanoTime":
		return clock, time.Nanosecond
	case "data.Timestamp", "time.Timestamp", "time.IsoTimestamp", "time.StructuredTimestamp":
		return timestamp, time.Millisecond
	case "time.MicroTimestamp":
		return timestamp, time.Microsecond
	case "time.NanoTimestamp":
		return timestamp, time.Nanosecond
	case "time.ZonedTime", "time.StructuredZonedTime":
		return zonedClock, 0
	case "time.ZonedTimestamp", "time.StructuredZonedTimestamp":
		return zonedTimestamp, 0
	}
	return plain, 0
}

func (f *field) is() form {
	if f == nil {
		return unknown
	}
	return f.form
}

// part gives the schema of a struct's member, an array's elements or a map's values.
func (f *field) part(name []byte) *field {
	switch {
	case f == nil:
		return nil
	case f.Type == "array":
		return f.Items
	case f.Type == "map":
		return f.Values
	}
	return f.byName[string(name)]
}

func (f *field) compile() (err error) {
	if f == nil {
		return errors.New("a type is missing")
	}
	if f.form, f.unit = logicalType(f.Name); f.form == decimal {
		if f.scale, err = strconv.Atoi(f.Parameters["scale"]); err != nil {
			return errors.New("a decimal has no scale")
		}
	}
	parts := f.Fields
	switch f.Type {
	case "array":
		parts = []*field{f.Items}
	case "map":
		parts = []*field{f.Keys, f.Values}
	case "struct":
		f.byName = make(map[string]*field, len(parts))
	}
	for _, part := range parts {
		if err := part.compile(); err != nil {
			return err
		}
		if f.byName != nil {
			f.byName[part.Field] = part
		}
	}
	return nil
}

// schemas compiles the schema that each event repeats only once.
type schemas struct {
	known map[string]*field
	bytes int
}

// ofRows gives the schema of an event's rows, or nil if it has none.
func (s *schemas) ofRows(e *event) (*field, error) {
	const mostKept = 1 << 20
	if e.schema.null() {
		return nil, nil
	}
	if rows := s.known[string(e.schema)]; rows != nil {
		return rows, nil
	}
	var envelope field
	err := json.Unmarshal(e.schema, &envelope)
	if err == nil {
		err = envelope.compile()
	}
	if err != nil {
		return nil, fmt.Errorf("the event's schema is not Kafka Connect's: %w", err)
	}
	rows := envelope.byName["after"]
	if rows == nil {
		rows = envelope.byName["before"]
	}
	if rows == nil {
		return nil, nil
	}
	if s.bytes += len(e.schema); s.known == nil || s.bytes > mostKept {
		s.known, s.bytes = make(map[string]*field), len(e.schema)
	}
	s.known[string(e.schema)] = rows
	return rows, nil
}
