package debezium

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/frazildb/frazil/internal/fault"
)

// Settings say what the connector's settings were, where its events do not.
type Settings struct {
	decimals      string
	binary, units byColumn
	placeholder   *placeholder
}

// Parameters are the query parameters that ParseSettings reads.
func Parameters() []string { return []string{"decimals", "binary", "time_unit", "placeholder"} }

// Meaning spells the settings out, for codec.Options.
func (s *Settings) Meaning() string {
	return fmt.Sprintf("debezium %q %q %q %q", s.decimals, s.binary, s.units, s.placeholder.text)
}

// ParseSettings reads a request's parameters.
func ParseSettings(query url.Values) (_ *Settings, err error) {
	s := &Settings{decimals: query.Get("decimals"), placeholder: newPlaceholder(cmp.Or(query.Get("placeholder"), "__debezium_unavailable_value"))}
	if s.decimals != "" && s.decimals != "precise" && s.decimals != "string" {
		return nil, fault.Invalid.New("decimals must be precise or string, not %q", s.decimals)
	}
	if s.binary, err = parseByColumn(query, "binary", "base64", "hex"); err != nil {
		return nil, err
	}
	s.units, err = parseByColumn(query, "time_unit", "ms", "us", "ns")
	return s, err
}

// byColumn is a choice for some columns, and under "" for the others.
type byColumn map[string]string

func (b byColumn) of(column string) string { return cmp.Or(b[column], b[""]) }

func parseByColumn(query url.Values, parameter string, choices ...string) (byColumn, error) {
	chosen := make(byColumn)
	for entry := range strings.FieldsFuncSeq(strings.Join(query[parameter], ","), func(r rune) bool { return r == ',' }) {
		colon := strings.LastIndexByte(entry, ':')
		if !slices.Contains(choices, entry[colon+1:]) {
			return nil, fault.Invalid.New("%s takes one of %v, for all columns or as COLUMN:%s for one, and not %q", parameter, choices, choices[0], entry)
		}
		chosen[entry[:max(colon, 0)]] = entry[colon+1:]
	}
	return chosen, nil
}
