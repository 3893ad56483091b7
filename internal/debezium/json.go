package debezium

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/frazildb/frazil/internal/codec"
)

// A value is JSON that is known to be valid, without space around it. An absent one is empty.
//
// An event's schema may follow its rows, and its op always does, so events are taken apart in place and not read as a stream.
type value []byte

// kind is the first byte of the value, but '0' for any number and 'n' for an absent value too.
func (v value) kind() jsontext.Kind {
	if len(v) == 0 {
		return 'n'
	}
	return jsontext.Value(v).Kind()
}

func (v value) null() bool { return v.kind() == 'n' }

// text gives a string without its quotes and escapes, and anything else as it is written.
func (v value) text() []byte {
	switch {
	case v.kind() != '"':
		return v
	case bytes.IndexByte(v, '\\') < 0:
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, v) // it is valid
	return text
}

// embedded gives the JSON that a string holds, if it holds any.
func (v value) embedded() (value, bool) {
	text := bytes.TrimSpace(v.text())
	return text, jsontext.Value(text).IsValid()
}

// parts gives the names and values of an object, or with empty names the elements of an array.
func (v value) parts() iter.Seq2[value, value] {
	return func(yield func(name, part value) bool) {
		kind := v.kind()
		if kind != '{' && kind != '[' {
			return
		}
		for rest := skipSeparators(v[1 : len(v)-1]); len(rest) > 0; {
			var name, part value
			if kind == '{' {
				name, rest = cut(rest)
			}
			if part, rest = cut(rest); !yield(name, part) {
				return
			}
		}
	}
}

func (v value) member(name string) value {
	for key, part := range v.parts() {
		if string(key.text()) == name {
			return part
		}
	}
	return nil
}

func (v value) describe() string { return codec.KindName(v.kind()) }

// cut takes a value, and the separators after it, off the front of text.
func cut(text []byte) (first value, rest []byte) {
	for i, depth := 0, 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case depth == 0 && separates(c):
			return text[:i], skipSeparators(text[i:])
		}
	}
	return text, nil
}

func separates(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func skipSeparators(text []byte) []byte {
	for len(text) > 0 && separates(text[0]) {
		text = text[1:]
	}
	return text
}
