package peers

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/bench"
)

// A report is the file of results. Its durations are in nanoseconds, unless their names say otherwise.
type report struct {
	Cores   int
	Flags   map[string]string
	Syncs   []diskSync
	Results []result
	Ratios  []ratio
}

type diskSync struct {
	Bytes int
	Time  bench.Quantiles
}

type result struct {
	Name           string
	Rate           float64 // rows a second
	Rows, Requests int64
	Seconds        float64
	SystemMicros   float64 // of the processor, for a row
	ClientMicros   float64
	Note           string  `json:",omitempty"`
	Upkeep         *upkeep `json:",omitempty"`
	Delay          *delay  `json:",omitempty"`
}

// upkeep is how Frazil stood at the end of a run.
type upkeep struct {
	api.Contents
	Throttled int64
	Seconds   float64 // for which it still worked
	Backlog   bool
}

type delay struct {
	Offered            float64 // rows a second
	Interval           time.Duration
	Snapshot, Consumer bench.Quantiles // after an ack
}

func newReport() report {
	r := report{Cores: runtime.NumCPU(), Flags: make(map[string]string)}
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			r.Flags[f.Name] = f.Value.String()
		}
	})
	return r
}

func (r *report) find(name string) *result {
	for i := range r.Results {
		if r.Results[i].Name == name {
			return &r.Results[i]
		}
	}
	return nil
}

// rate is 0 for what was not measured.
func (r *report) rate(name string) float64 {
	if found := r.find(name); found != nil {
		return found.Rate
	}
	return 0
}

func (r *report) save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o666)
}

func (r *report) print(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out)
	for _, s := range r.Syncs {
		fmt.Fprintf(out, "an append of %s with fsync\t%s\n", humanize.IBytes(uint64(s.Bytes)), spread(s.Time))
	}
	fmt.Fprintln(out, "\n\trows a second\tCPU µs a row\tthe client's\tseconds\tbatches\t")
	for _, x := range r.Results {
		fmt.Fprintf(out, "%s\t%s\t%.2f\t%.2f\t%.1f\t%d of %d\t%s\n",
			x.Name, whole(x.Rate), x.SystemMicros, x.ClientMicros, x.Seconds, x.Requests, x.Rows/x.Requests, x.Note)
	}
	fmt.Fprintln(out)
	for _, x := range r.Ratios {
		fmt.Fprintf(out, "%s\t%.2f\t%s\t%s\n", x.Name, x.Value, x.Goal, x.Verdict)
	}
	return out.Flush()
}

func whole(x float64) string { return humanize.Comma(int64(math.Round(x))) }

func spread(q bench.Quantiles) string {
	return fmt.Sprintf("median %.2f ms, p99 %.2f ms of %d", q.Median.Seconds()*1e3, q.P99.Seconds()*1e3, q.Count)
}
