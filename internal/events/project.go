package events

import "github.com/frazildb/frazil/internal/row"

// TypeOf gives the type of the rows that a read gives. A column that has been dropped is left out.
func (s *Source) TypeOf(options Options) *row.Type {
	if options.Columns == nil {
		return s.Schema.Type
	}
	return s.Schema.Only(options.Columns)
}

// A projection passes events on with only some of their columns.
type projection struct {
	Sink
	typ       *row.Type
	converter *row.Converter
}

func (s *Source) project(options Options, sink Sink) (Sink, error) {
	if options.Columns == nil {
		return sink, nil
	}
	typ := s.TypeOf(options)
	converter, err := typ.ConverterFrom(s.Schema.Type)
	return &projection{sink, typ, converter}, err
}

func (p *projection) Event(e *Event) error {
	projected := *e
	projected.Type, projected.Before, projected.After = p.typ, p.converter.Convert(e.Before), p.converter.Convert(e.After)
	return p.Sink.Event(&projected)
}
