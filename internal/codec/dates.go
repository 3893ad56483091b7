package codec

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/frazildb/frazil/internal/fault"
)

var (
	errWhichOrder = errors.New("it is unclear whether the day or the month comes first: say so with date_format=DD/MM/YYYY or date_format=MM/DD/YYYY, or --date-format")
	errOtherOrder = errors.New("not a date in the format that was named")
	errSerialDay  = errors.New("not a date but a number: if a spreadsheet wrote it, format its column as a date and save the file again, or else name a date_format such as YYYYMMDD")
	errShortYear  = errors.New("a year of two digits needs a format, such as date_format=DD/MM/YY, or --date-format")
)

// A dateLayout is what a date_format settles.
type dateLayout struct {
	order     way
	yearFirst bool
	shortYear bool // 69 to 99 are in the 1900s, as in POSIX
	compact   bool // nothing stands between the parts
}

// parseLayout reads a format such as DD/MM/YYYY, %d.%m.%y or dmy. A time of day may follow, and needs no format.
func parseLayout(format string) (dateLayout, error) {
	lower := strings.ToLower(strings.NewReplacer("%Y", "yyyy", "%y", "yy", "%d", "dd", "%e", "d", "%m", "mm", "%b", "mmm", "%B", "mmm", "%-", "").Replace(format))
	day, month, year := strings.Index(lower, "d"), strings.Index(lower, "m"), strings.Index(lower, "y")
	l := dateLayout{order: monthFirst, yearFirst: year < month, shortYear: strings.Count(lower, "y") == 2}
	if day < month {
		l.order = dayFirst
	}
	l.compact = strings.Contains(lower, "mmdd") || strings.Contains(lower, "ddmm")
	if min(day, month, year) < 0 || (year < day) != l.yearFirst || (l.yearFirst && day < month) {
		return l, fault.Invalid.New("the date format %q is unknown: write it like DD/MM/YYYY, MM/DD/YY or YYYYMMDD", format)
	}
	return l, nil
}

var (
	dividedDate = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
		`(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|\. ?| )(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|[.,] ?| )(\d{1,4})(?:,?[ T]+(.+))?$`)
	twelveHours = regexp.MustCompile(`(?i)^(\d{1,2})((?::\d\d){0,2}(?:\.\d+)?)[ \x{a0}\x{202f}]?([ap])\.?m\.?(.*)$`)
)

// date gives the ISO 8601 spelling of a date, with its time if it has one. Any other text comes back as it is.
func (n *notation) date(text []byte) ([]byte, error) {
	plain, ok := n.choose(&n.orders, text, n.layout.read)
	switch {
	case plain == nil:
		return nil, errOtherOrder
	case !ok:
		return plain, errWhichOrder
	case !bytes.Equal(plain, text):
	case len(text) >= 5 && allDigits(text[:5]):
		return nil, errSerialDay
	case n.layout.read(text).any(nil) == nil && (dateLayout{shortYear: true}).read(text).any(nil) != nil:
		return nil, errShortYear
	}
	return plain, nil
}

// read spells a date with the month first, and with the day first.
func (l dateLayout) read(text []byte) readings {
	parts := l.split(text)
	if parts == nil {
		return readings{}
	}
	a, b, c, clock := parts[0], parts[1], parts[2], respellClock(parts[3])
	var only []byte
	switch {
	case allDigits(a) && (len(a) == 4 || l.yearFirst):
		only = l.spell(a, b, c, clock)
	case !allDigits(a):
		only = l.spell(c, a, b, clock)
	case !allDigits(b):
		only = l.spell(c, b, a, clock)
	default:
		return readings{l.spell(c, a, b, clock), l.spell(c, b, a, clock)}
	}
	return readings{only, only}
}

// split gives a date's three parts and what follows them, or nil.
func (l dateLayout) split(text []byte) [][]byte {
	if parts := dividedDate.FindSubmatch(text); parts != nil {
		return parts[1:]
	}
	digits, clock, _ := bytes.Cut(text, []byte(" "))
	year, first := 4, 2
	if l.shortYear {
		year = 2
	}
	if l.yearFirst {
		first = year
	}
	if !l.compact || len(digits) != year+4 || !allDigits(digits) {
		return nil
	}
	return [][]byte{digits[:first], digits[first : first+2], digits[first+2:], clock}
}

// spell gives nil unless the calendar has the date.
func (l dateLayout) spell(year, month, day, clock []byte) []byte {
	y, m, d := number(year), monthNumber(month), number(day)
	switch {
	case len(year) == 2 && l.shortYear:
		y = 1969 + (y+31)%100
	case len(year) != 4:
		return nil
	}
	if m < 1 || m > 12 || len(day) > 2 || time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC).Day() != d {
		return nil
	}
	plain := fmt.Appendf(nil, "%04d-%02d-%02d", y, m, d)
	if len(clock) > 0 {
		plain = append(append(plain, ' '), bytes.Replace(clock, []byte("GMT"), []byte("UTC"), 1)...)
	}
	return plain
}

// number gives 0 for what is not digits.
func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits))
	return n
}

// monthNumber takes digits, or the start of an English name.
func monthNumber(text []byte) int {
	for month := time.January; month <= time.December && !allDigits(text); month++ {
		if name := month.String(); strings.EqualFold(name[:min(len(text), len(name))], string(text)) {
			return int(month)
		}
	}
	return number(text)
}

// respellClock turns a time with AM or PM into one of 24 hours. Any other text comes back as it is.
func respellClock(text []byte) []byte {
	parts := twelveHours.FindSubmatch(text)
	if parts == nil || number(parts[1]) < 1 || number(parts[1]) > 12 {
		return text
	}
	hour, rest := number(parts[1])%12, parts[2]
	if bytes.EqualFold(parts[3], []byte("p")) {
		hour += 12
	}
	if len(rest) == 0 {
		rest = []byte(":00")
	}
	return fmt.Appendf(nil, "%02d%s%s", hour, rest, parts[4])
}
