package peers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// charted leaves plain Parquet out, which updates nothing.
var charted = map[string]string{
	"updates frazil": "Frazil", "updates postgres": "PostgreSQL", "updates duckdb": "DuckDB",
	"updates pyiceberg": "PyIceberg", "updates delta": "delta-rs", "updates spark": "Spark on Iceberg", "updates paimon": "Paimon",
}

// drawChart draws the rates of updates as bars, on a white ground that suits a dark page too.
func drawChart(from, to string) error {
	const width, left, longest, top, pitch = 640, 130, 420, 40, 28
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	var r report
	if err := json.Unmarshal(text, &r); err != nil {
		return err
	}
	bars := slices.DeleteFunc(r.Results, func(x result) bool { return charted[x.Name] == "" })
	keys, err := strconv.ParseFloat(r.Flags["keys"], 64)
	if len(bars) == 0 || err != nil {
		return fmt.Errorf("%s has no rates of updates", from)
	}
	slices.SortFunc(bars, func(a, b result) int { return cmp.Compare(b.Rate, a.Rate) })

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Random updates of %s keys on %d cores, in rows a second</text>
`, width, top+pitch*len(bars)+8, whole(keys), r.Cores)
	for i, bar := range bars {
		y, length, colour := top+pitch*i, max(1, int(longest*bar.Rate/bars[0].Rate)), "#9aa4af"
		if bar.Name == "updates frazil" {
			colour = "#1f6feb"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+15, charted[bar.Name])
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="20" fill="%s"/>`, left, y, length, colour)
		fmt.Fprintf(&svg, `<text x="%d" y="%d">%s</text>`+"\n", left+length+6, y+15, whole(bar.Rate))
	}
	return os.WriteFile(to, []byte(svg.String()+"</svg>\n"), 0o666)
}
