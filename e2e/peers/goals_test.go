package peers

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/bench"
)

// A ratio compares two figures of one run.
type ratio struct {
	Name    string
	Value   float64
	Goal    string `json:",omitempty"`
	Verdict string `json:",omitempty"`
}

// rateGoals are the least ratios of one rate to another. One of 0 is only shown.
var rateGoals = []struct {
	of, to string
	least  float64
}{
	{"updates frazil", "updates postgres", 3},
	{"updates frazil", "updates pyiceberg", 100},
	{"updates frazil", "updates delta", 1},
	{"updates frazil", "updates spark", 1},
	{"updates frazil", "updates paimon", 1},
	{"updates frazil", "updates duckdb", 0},
	{"updates frazil", "updates parquet", 0},
	{"updates skewed", "updates frazil", 0},
	{"updates inserts", "updates frazil", 0},
	{"updates json", "updates frazil", 0.5},
	{"single frazil", "single postgres", 1},
	{"lookups frazil by 1", "lookups postgres by 1", 1},
	{"lookups frazil by 100", "lookups postgres by 100", 5},
	{"updates frazil", "small frazil", 0.7},
	{"large frazil", "large postgres", 1},
}

// judge works out the ratios whose figures were measured.
func (r *report) judge() {
	for _, goal := range rateGoals {
		of, to := r.find(goal.of), r.find(goal.to)
		if of == nil || to == nil {
			continue
		}
		x := ratio{Name: goal.of + " ÷ " + goal.to, Value: of.Rate / to.Rate}
		if goal.least > 0 {
			x.Goal = fmt.Sprint("at least ", goal.least)
			x.Verdict = verdict(x.Value >= goal.least, of.Upkeep != nil && of.Upkeep.Backlog, "upkeep has a backlog")
		}
		r.Ratios = append(r.Ratios, x)
	}
	if busy := r.find("latency busy"); busy != nil {
		r.judgeDelay(busy, "snapshot", busy.Delay.Snapshot, busy.Delay.Interval, 1.5)
		r.judgeDelay(busy, "consumer", busy.Delay.Consumer, 50*time.Millisecond, 1)
	}
	if quick := r.find("latency quick"); quick != nil {
		r.judgeDelay(quick, "snapshot", quick.Delay.Snapshot, quick.Delay.Interval, 2.5)
	}
}

func (r *report) judgeDelay(of *result, to string, delays bench.Quantiles, unit time.Duration, most float64) {
	value := delays.P99.Seconds() / unit.Seconds()
	r.Ratios = append(r.Ratios, ratio{
		Name: fmt.Sprintf("%s: p99 to a %s ÷ %s", of.Name, to, unit), Value: value, Goal: fmt.Sprint("under ", most),
		Verdict: verdict(value < most, of.Rate < 0.95*of.Delay.Offered, "the offered rate was not taken"),
	})
}

func verdict(reached, spoilt bool, why string) string {
	switch {
	case spoilt:
		return "MISSED: " + why
	case reached:
		return "met"
	}
	return "MISSED"
}

func TestABacklogSpoilsAGoal(t *testing.T) {
	for backlog, want := range map[bool]string{false: "met", true: "MISSED: upkeep has a backlog"} {
		r := report{Results: []result{{Name: "updates frazil", Rate: 8, Upkeep: &upkeep{Backlog: backlog}}, {Name: "updates postgres", Rate: 2}}}
		r.judge()
		require.Equal(t, []ratio{{"updates frazil ÷ updates postgres", 4, "at least 3", want}}, r.Ratios)
	}
}
