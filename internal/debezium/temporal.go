package debezium

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/frazildb/frazil/internal/row"
)

const (
	clockLayout = "15:04:05.999999999"
	localLayout = time.DateOnly + "T" + clockLayout
)

var errYear = errors.New("its year is not between 0 and 9999")

// temporalForm says which kind of time a value is, if it is one: by its schema, or else by its column.
func temporalForm(f *field, t *row.Type) (_ form, temporal bool) {
	if f.is() >= date {
		return f.form, true
	}
	switch t.Kind {
	case row.Date:
		return date, true
	case row.Time:
		return clock, true
	case row.Timestamp:
		return timestamp, true
	case row.TimestampTz:
		return zonedTimestamp, true
	}
	return plain, false
}

// temporalText spells a date, time or timestamp as ISO 8601 does.
func (c *converter) temporalText(v value, f *field, t *row.Type, kind form) ([]byte, error) {
	text := v.text()
	if v.kind() == '{' {
		text = v.member("specialValue").text()
	}
	if sign := infinity(text, kind); sign != 0 {
		return endOfTime(sign, kind, t), nil
	}
	switch v.kind() {
	case '0':
		return c.countedText(text, f, kind)
	case '{':
		return structuredText(v, kind, t)
	case '"':
		// The mode isostring puts a Z after what has no zone, too.
		if kind == date || kind == clock || f.is() == timestamp || t.Kind == row.Time {
			text = bytes.TrimSuffix(text, []byte("Z"))
		}
		return text, nil
	}
	return nil, errMismatch(v, t)
}

// infinity gives the sign of PostgreSQL's infinite times, which each mode and version of the connector spells in its own way.
func infinity(text []byte, kind form) int {
	if kind == clock || kind == zonedClock {
		return 0
	}
	switch string(text) {
	case "infinity", "POSITIVE_INFINITY", "9223372036854775807", "9223372036825200000", "+292278994-08-16T23:00:00Z", "+5877611-06-21Z", "-5877611-06-21Z":
		return 1
	case "-infinity", "NEGATIVE_INFINITY", "-9223372036854775808", "-9223372036832400000", "-292275055-05-16T23:00:00Z", "-5877611-06-22Z":
		return -1
	}
	switch days := string(text); {
	case kind == date && (days == "2146033979" || days == "-2147472692"):
		return 1
	case kind == date && days == "-2147472691":
		return -1
	}
	return 0
}

// endOfTime gives the first or last moment that every engine reads. Python has no year 0.
func endOfTime(sign int, kind form, t *row.Type) []byte {
	text := "9999-12-31T23:59:59.999999Z"
	if sign < 0 {
		text = "0001-01-01T00:00:00Z"
	}
	switch {
	case t.Kind == row.String && sign < 0:
		text = "-infinity"
	case t.Kind == row.String:
		text = "infinity"
	case t.Kind == row.Date, kind == date && t.Kind != row.TimestampTz:
		text = text[:len(time.DateOnly)]
	}
	return []byte(text)
}

// countedText spells a number of days or parts of a second since 1970, or since midnight.
func (c *converter) countedText(text []byte, f *field, kind form) ([]byte, error) {
	const secondsPerDay, mostDays = 24 * 60 * 60, 1 << 22
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return nil, errors.New("not a whole number, which a date or time is counted in")
	}
	if kind == date {
		return format(time.Unix(min(max(n, -mostDays), mostDays)*secondsPerDay, 0).UTC(), time.DateOnly)
	}
	var unit time.Duration
	if f.is() >= date {
		unit = f.unit
	} else if name := c.units.of(c.column); name != "" {
		unit, _ = time.ParseDuration("1" + name) // it is one of ours
	}
	if unit == 0 {
		return nil, errors.New("no schema tells this number's unit: send events with their schemas; or set the connector's time.precision.mode=isostring; " +
			"or pass time_unit=ms, us or ns, which can differ by column, as in time_unit=us,created:ms")
	}
	perSecond := int64(time.Second / unit)
	at := time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC()
	if kind != clock {
		return format(at, localLayout)
	}
	if n < 0 || n/perSecond >= secondsPerDay {
		return nil, errors.New("not a time of day, which is at least 00:00 and before 24:00: a long column takes the number as it is")
	}
	return format(at, clockLayout)
}

func format(at time.Time, layout string) ([]byte, error) {
	if at.Year() < 0 || at.Year() > 9999 {
		return nil, errYear
	}
	return at.AppendFormat(nil, layout), nil
}

// structuredText spells a value of the mode structured. Its parts may name no real day, as MySQL's 0000-00-00 does.
func structuredText(v value, kind form, t *row.Type) ([]byte, error) {
	var parts struct {
		Year, Hour, OffsetSeconds         *int
		Month, Day, Minute, Second, Nanos int
	}
	timeOnly := kind == clock || kind == zonedClock
	if err := json.Unmarshal(v, &parts); err != nil || (parts.Year == nil) != timeOnly || (timeOnly && parts.Hour == nil) {
		return nil, errMismatch(v, t)
	}
	var text []byte
	if parts.Year != nil {
		text = fmt.Appendf(text, "%04d-%02d-%02dT", *parts.Year, parts.Month, parts.Day)
	}
	if parts.Hour == nil {
		return text[:len(text)-1], nil
	}
	text = fmt.Appendf(text, "%02d:%02d:%02d.%09d", *parts.Hour, parts.Minute, parts.Second, parts.Nanos)
	text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	if parts.OffsetSeconds == nil {
		return text, nil
	}
	// In UTC, as the other modes give it.
	layout := localLayout
	if timeOnly {
		layout = clockLayout
	}
	at, err := time.Parse(layout, string(text))
	if err != nil {
		return nil, errors.New("there is no such time")
	}
	if t.Kind != row.Time {
		layout += "Z"
	}
	return at.Add(-time.Duration(*parts.OffsetSeconds)*time.Second).AppendFormat(nil, layout), nil
}
