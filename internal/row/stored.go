package row

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	icetable "github.com/apache/iceberg-go/table"
)

const fieldIDKey = "PARQUET:field_id"

func idOf(f arrow.Field) int {
	text, _ := f.Metadata.GetValue(fieldIDKey)
	id, _ := strconv.Atoi(text) // no field has the id 0
	return id
}

// FromStored gives the struct that Arrow fields with ids were written from.
func FromStored(fields []arrow.Field) (*Type, error) {
	schema, err := icetable.ArrowSchemaToIceberg(arrow.NewSchema(fields, nil), false, nil)
	if err != nil {
		return nil, err
	}
	return FromSchema(schema)
}

// NewStoredScanner reads arrays that were written under the type or an earlier form of it, which fields describe.
func (t *Type) NewStoredScanner(fields []arrow.Field, arrays []arrow.Array) (*Scanner, error) {
	s := &Scanner{typ: t, getters: make([]Getter, len(t.Fields)), values: t.NewValues()}
	for i, f := range t.Fields {
		at := i
		if i >= len(fields) || idOf(fields[i]) != f.ID {
			at = slices.IndexFunc(fields, func(stored arrow.Field) bool { return idOf(stored) == f.ID })
		}
		var err error
		switch {
		case at < 0:
			s.getters[i] = func(int) ([]byte, error) { return nil, nil }
		case f.Nested():
			s.getters[i], err = f.storedGetter(fields[at], arrays[at])
		default: // a Getter widens by itself
			s.getters[i], err = f.Getter(arrays[at], nil)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return s, nil
}

func (t *Type) storedGetter(field arrow.Field, a arrow.Array) (Getter, error) {
	stored, err := FromStored([]arrow.Field{field})
	if err != nil {
		return nil, err
	}
	get, err := stored.Fields[0].Getter(a, nil)
	if err != nil {
		return nil, err
	}
	converter, err := t.ConverterFrom(stored.Fields[0].Type)
	if converter == nil {
		return get, err
	}
	return func(i int) ([]byte, error) {
		value, err := get(i)
		return converter.Convert(value), err
	}, nil
}
