package debezium

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/frazildb/frazil/internal/fault"
)

// Settings say what the connector's settings were, where its events do not.
type Settings struct {
	decimals    string
	binary      string
	units       map[string]time.Duration // by column; that of the others is under ""
	placeholder *placeholder
}

// Parameters are the query parameters that ParseSettings reads.
func Parameters() []string { return []string{"decimals", "binary", "time_unit", "placeholder"} }

// Meaning spells the settings out, for codec.Options.
func (s *Settings) Meaning() string {
	return fmt.Sprintf("debezium %q %q %v %q", s.decimals, s.binary, s.units, s.placeholder.text)
}

// ParseSettings reads a request's parameters.
func ParseSettings(query url.Values) (*Settings, error) {
	s := &Settings{decimals: query.Get("decimals"), binary: query.Get("binary"), units: make(map[string]time.Duration)}
	if s.decimals != "" && s.decimals != "precise" && s.decimals != "string" {
		return nil, fault.Invalid.New("decimals must be precise or string, not %q", s.decimals)
	}
	if s.binary != "" && s.binary != "base64" && s.binary != "hex" {
		return nil, fault.Invalid.New("binary must be base64 or hex, not %q", s.binary)
	}
	units := map[string]time.Duration{"ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
	for entry := range strings.FieldsFuncSeq(strings.Join(query["time_unit"], ","), func(r rune) bool { return r == ',' }) {
		colon := strings.LastIndexByte(entry, ':')
		unit, known := units[entry[colon+1:]]
		if !known {
			return nil, fault.Invalid.New("time_unit takes ms, us or ns, for all columns or as in us,created:ms for some, and not %q", entry)
		}
		s.units[entry[:max(colon, 0)]] = unit
	}
	s.placeholder = newPlaceholder(cmp.Or(query.Get("placeholder"), "__debezium_unavailable_value"))
	return s, nil
}
