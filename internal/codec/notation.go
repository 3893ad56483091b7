package codec

import (
	"bytes"
	"slices"
	"time"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
)

// A notation reads one column's numbers and dates as people write them.
//
// A value that can be read two ways is settled by a parameter, or else by those of the column's values that can be read
// only one way, if they agree. From then on the column is held to that way. With neither, the value is refused.
type notation struct {
	zone   *time.Location
	layout dateLayout
	marks  habit // of decimals
	orders habit // of day and month

	start  *csvStart // nil unless the input is CSV
	column int       // in start
}

// A way is one of the two ways of reading a number or a date, or a set of them.
type way uint8

const (
	decimalPoint, decimalComma way = 1, 2
	monthFirst, dayFirst       way = 1, 2
	eitherWay                  way = 3
)

type habit struct {
	held   way  // by a parameter, or since a value was settled
	given  bool // by a parameter
	seen   way  // in values that can be read only one way
	peeked bool // at the start of the input
}

func newNotation(options Options) (n notation, err error) {
	if n.zone, err = loadZone(options.Timezone); err != nil {
		return n, err
	}
	switch options.Decimal {
	case "":
	case ".", "point":
		n.marks = habit{held: decimalPoint, given: true}
	case ",", "comma":
		n.marks = habit{held: decimalComma, given: true}
	default:
		return n, fault.Invalid.New("the decimal mark %q is neither point nor comma", options.Decimal)
	}
	if options.DateFormat != "" {
		n.layout, err = parseLayout(options.DateFormat)
		n.orders = habit{held: n.layout.order, given: true}
	}
	return n, err
}

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return nil, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fault.Invalid.New("the time zone %q is unknown: use a name such as UTC or Europe/Berlin", name)
	}
	return zone, nil
}

// parse appends the value that text spells. What is written plainly costs no more than row.Type.ParseText.
func (n *notation) parse(dst []byte, t *row.Type, text []byte) ([]byte, error) {
	numeric := isNumber(t.Kind)
	if !numeric || !n.doubts(text) {
		grown, err := t.ParseText(dst, text, n.zone)
		if err == nil || t.Kind == row.Boolean || t.Kind > row.TimestampTz {
			return grown, err
		}
	}
	text = bytes.TrimSpace(text)
	var err error
	switch {
	case t.Kind <= row.Long && isRoundedID(text):
		err = errRoundedID
	case numeric:
		text, err = n.number(text)
	case t.Kind == row.Time:
		text = respellClock(text)
	default:
		text, err = n.date(text)
	}
	if err != nil {
		return nil, err
	}
	return t.ParseText(dst, text, n.zone)
}

// doubts reports whether a number might parse and yet mean something else, as 1.234 and 1.23457E+15 do.
func (n *notation) doubts(text []byte) bool {
	if n.marks.held == decimalComma {
		return true
	}
	if len(text) < len("1.234") {
		return false
	}
	last, mark := text[len(text)-1], text[len(text)-4]
	return last < '0' || last > '9' || mark == 'E' || (mark == '.' && n.marks.held == 0)
}

// readings are a text's plain spelling in each of two ways, or nil where it has none.
type readings [2][]byte

// ways gives the one way in which a text can be read, or both if they differ, or none if the way does not matter.
func (r readings) ways() way {
	switch {
	case bytes.Equal(r[0], r[1]):
		return 0
	case r[1] == nil:
		return 1
	case r[0] == nil:
		return 2
	}
	return eitherWay
}

// any gives a reading if there is one, and else the text.
func (r readings) any(text []byte) []byte {
	if i := slices.IndexFunc(r[:], func(plain []byte) bool { return plain != nil }); i >= 0 {
		return r[i]
	}
	return text
}

// note counts a value as evidence, if it is any.
func (h *habit) note(r readings) {
	if ways := r.ways(); ways != eitherWay {
		h.seen |= ways
	}
}

// choose picks one of a text's readings, and reports whether it may be trusted. One that may not still shows what type
// the text has, but is nil if a parameter rules it out.
func (n *notation) choose(h *habit, text []byte, read func([]byte) readings) (plain []byte, ok bool) {
	r := read(text)
	ways := r.ways()
	if h.note(r); ways == eitherWay && h.held == 0 {
		if !h.peeked {
			h.peeked = true
			n.start.eachValue(n.column, func(other []byte) { h.note(read(other)) })
		}
		if h.seen != eitherWay {
			h.held = h.seen
		}
	}
	switch {
	case ways == 0, ways != eitherWay && h.held == 0:
		return r.any(text), true
	case ways&h.held != 0:
		return r[h.held-1], true
	case h.given:
		return nil, false
	}
	return r.any(text), false
}
