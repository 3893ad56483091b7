package codec

import "bytes"

// eachValue visits the values of a column, or of all if column is negative. A nil start has none.
func (s *csvStart) eachValue(column int, visit func([]byte)) {
	if s == nil {
		return
	}
	header := true
	s.records(func(c *csvReader) bool {
		for i, f := range c.fields {
			if !header && (i == column || column < 0) {
				visit(bytes.TrimSpace(c.text[f.start:f.end]))
			}
		}
		header = false
		return true
	})
}

// suggestsCommas reports whether the input may well come from where 1.234 is over a thousand.
func (s *csvStart) suggestsCommas() bool {
	if s == nil || s.delimiter == ',' {
		return false
	}
	if s.marks == nil {
		s.marks = &habit{}
		s.eachValue(-1, func(text []byte) { s.marks.note(readNumber(text)) })
	}
	return s.marks.seen == decimalComma || (s.delimiter == ';' && s.marks.seen != decimalPoint)
}

// quotesAll reports whether every field is in quotes, even numbers.
func (s *csvStart) quotesAll() bool {
	all, numbers := true, false
	s.records(func(c *csvReader) bool {
		for _, f := range c.fields {
			all, numbers = all && f.quoted, numbers || (f.end > f.start && allDigits(c.text[f.start:f.end]))
		}
		return all
	})
	return all && numbers
}
