package row

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	microsPerHour = int64(time.Hour / time.Microsecond)
	microsPerDay  = 24 * microsPerHour

	clockLayout = "15:04:05.999999"
	localLayout = time.DateOnly + "T" + clockLayout
)

var (
	errFinerThanMicros = errors.New("finer than a microsecond, which is all that Iceberg's type holds")
	errNoZone          = errors.New("a timestamptz needs its offset, such as Z or +02:00, or else the parameter timezone")
	errHasZone         = errors.New("a timestamp has no zone: leave the offset out, or make the column a timestamptz")
)

// parseTemporal reads the ISO 8601 forms, with a T or a space between date and time.
func (t *Type) parseTemporal(s string, zone *time.Location) (int64, error) {
	if t.Kind == Time {
		s = "1970-01-01T" + s
	}
	at, zoned, ok := parseISO(s)
	n := at.UnixMicro()
	_, offset := at.Zone()
	switch {
	case !ok, t.Kind == Time && zoned, t.Kind == Date && (offset != 0 || n%microsPerDay != 0):
		example := time.Date(2026, time.March, 31, 14, 30, 0, 0, time.UTC).UnixMicro()
		return 0, fmt.Errorf("not a %s: write it like %s", t, t.appendTemporal(nil, t.fromMicros(example)))
	case at.Nanosecond()%1000 != 0:
		return 0, errFinerThanMicros
	case t.Kind == Timestamp && offset != 0:
		return 0, errHasZone
	case t.Kind == TimestampTz && !zoned:
		var err error
		if n, err = localize(n, zone); err != nil {
			return 0, err
		}
	}
	n = t.fromMicros(n)
	if low, high := t.bounds(); n < low || n > high {
		return 0, t.errRange()
	}
	return n, nil
}

func (t *Type) fromMicros(micros int64) int64 {
	switch t.Kind {
	case Date:
		return floorDiv(micros, microsPerDay)
	case Time:
		return micros % microsPerDay
	}
	return micros
}

func parseISO(s string) (at time.Time, zoned, ok bool) {
	const day = len(time.DateOnly)
	if len(s) <= day {
		at, err := time.Parse(time.DateOnly, s)
		return at, false, err == nil
	}
	if s[day] != 'T' {
		s = s[:day] + strings.NewReplacer(" UTC", "Z", " +", "+", " -", "-", " ", "T").Replace(strings.ToUpper(s[day:]))
	}
	if !strings.ContainsAny(s[day:], "Z+-") {
		at, ok = parseAny(s, localLayout, "2006-01-02T15:04")
		return at, false, ok
	}
	at, ok = parseAny(s, time.RFC3339, localLayout+"Z0700", localLayout+"Z07", "2006-01-02T15:04Z07:00")
	return at, true, ok
}

func parseAny(s string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if at, err := time.Parse(layout, s); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// localize finds the one instant at which clocks in zone show wall.
func localize(wall int64, zone *time.Location) (int64, error) {
	if zone == nil {
		return 0, errNoZone
	}
	offsetAt := func(micros int64) int64 {
		_, seconds := time.UnixMicro(micros).In(zone).Zone()
		return int64(seconds) * 1e6
	}
	early, late := wall-offsetAt(wall-microsPerDay), wall-offsetAt(wall+microsPerDay)
	earlyFits, lateFits := early+offsetAt(early) == wall, late+offsetAt(late) == wall
	switch {
	case earlyFits && (!lateFits || early == late):
		return early, nil
	case lateFits && !earlyFits:
		return late, nil
	}
	return 0, fmt.Errorf("clocks in %s skip this time or show it twice: write its offset", zone)
}

func (t *Type) appendTemporal(dst []byte, n int64) []byte {
	layout := localLayout
	switch t.Kind {
	case Date:
		n, layout = n*microsPerDay, time.DateOnly
	case Time:
		layout = clockLayout
	case TimestampTz:
		layout = time.RFC3339Nano
	}
	return time.UnixMicro(n).UTC().AppendFormat(dst, layout)
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
