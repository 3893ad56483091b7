package debezium

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/intake"
)

const mostTables = 1000

// A Stream is one table's events, out of an input with those of many.
type Stream struct {
	Table string

	source origin
	text   []byte // an event on each line
	lines  []int  // where each was in the input
}

type origin struct{ db, schema, table string }

func (o origin) String() string {
	return strings.Join(strings.FieldsFunc(o.db+"."+o.schema+"."+o.table, func(c rune) bool { return c == '.' }), ".")
}

// Open gives the events, in UTF-8.
func (s *Stream) Open() io.Reader { return bytes.NewReader(s.text) }

// Dialect reads what Open gives, and places errors in the whole input.
func (s *Stream) Dialect(settings *Settings, keyNamed bool) intake.Dialect {
	return input{Settings: settings, keyNamed: keyNamed, lines: s.lines}.dialect()
}

// Route sorts events by their source tables, and asks options.Reserve for the memory that they take.
// A table is named by a pattern with {db}, {schema} and {table}. Without one it has its source's name, which must be
// that of only one source. admit may refuse a table when its first event is read.
func Route(r io.Reader, pattern string, options codec.Options, admit func(table string) error) (streams []*Stream, _ error) {
	byName := make(map[string]*Stream)
	bySource := make(map[origin]*Stream)
	find := func(source origin) (*Stream, error) {
		name := strings.NewReplacer("{db}", source.db, "{schema}", source.schema, "{table}", source.table).Replace(cmp.Or(pattern, "{table}"))
		switch s := byName[name]; {
		case len(bySource) == mostTables:
			return nil, fault.TooLarge.New("a request may have events of at most %d tables: send it in parts", mostTables)
		case s == nil:
			if err := admit(name); err != nil {
				return nil, err
			}
			byName[name] = &Stream{Table: name, source: source}
			streams = append(streams, byName[name])
		case pattern == "":
			return nil, fmt.Errorf("%s and %s would share a table: keep them apart with table={schema}_{table} or table={db}_{table}, or unite them with table={table}", s.source, source)
		}
		bySource[source] = byName[name]
		return byName[name], nil
	}
	err := codec.EachValue(r, options, func(text []byte, line int) (err error) {
		source, err := sourceOf(text)
		if source.table == "" && err == nil {
			return nil
		}
		s := bySource[source]
		if s == nil && err == nil {
			s, err = find(source)
		}
		if err != nil {
			return at(line, err)
		}
		return s.add(text, line, options.Reserve)
	})
	return streams, err
}

// sourceOf gives no table for a record that changes none. An event that is at fault in another way is left to its table.
func sourceOf(text value) (origin, error) {
	e, err := parseEvent(text)
	if err == nil && e.op == 0 {
		return origin{}, nil
	}
	name := func(member string) string {
		if v := e.source.member(member); v.kind() == '"' {
			return string(v.text())
		}
		return ""
	}
	source := origin{db: name("db"), schema: name("schema"), table: name("table")}
	if source.table == "" {
		return source, cmp.Or(err, errors.New(`the event has no "source" with a "table" to route it by`))
	}
	return source, nil
}

func (s *Stream) add(text []byte, line int, reserve func(bytes int64) error) error {
	held := func() int { return cap(s.text) + 8*cap(s.lines) }
	before, start := held(), len(s.text)
	s.text, s.lines = append(append(s.text, text...), '\n'), append(s.lines, line)
	for i, c := range text {
		if c == '\n' {
			s.text[start+i] = ' '
		}
	}
	if reserve == nil || held() == before {
		return nil
	}
	return reserve(int64(held() - before))
}
