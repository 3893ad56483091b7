package monitor

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/table"
)

// These are the conditions that a real server takes minutes, or millions of rows, to reach.
func TestCausesAndRemedies(t *testing.T) {
	now, earlier := time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	for _, c := range []struct {
		table.Health
		kind, text string // empty for no item
	}{
		{Health: table.Health{State: api.StateRecovering, Since: now}},
		{table.Health{State: api.StateRecovering, Since: earlier}, api.AttentionRecovering, "recovering for 1h0m"},
		{Health: table.Health{Since: now, UnindexedRows: 5000}},
		{table.Health{Since: earlier, UnindexedRows: 5000}, api.AttentionRebuilding, "5,000 rows to go"},
		{table.Health{Stopped: fault.Damaged.New("a checksum is wrong")}, api.AttentionStopped, "Restore the damaged file"},
		{table.Health{Stopped: syscall.ENOSPC}, api.AttentionStopped, "Make room"},
		{Health: table.Health{Freshness: time.Hour, CommitInterval: time.Hour}},
		{table.Health{Freshness: 9 * time.Second, CommitInterval: time.Second, Stretched: 10 * time.Second}, api.AttentionStale, "only every 10s"},
		{table.Health{Freshness: 9 * time.Second, CommitInterval: time.Second, CommitTook: 8 * time.Second}, api.AttentionStale, "took 8s"},
		{table.Health{Freshness: time.Minute, State: api.StateRecovering, Since: now}, api.AttentionStale, "1m0s behind, because the table is recovering"},
		{Health: table.Health{CompactionDebt: 40}},
		{table.Health{CompactionDebt: 300, CompactionBehind: true}, api.AttentionCompactionBehind, "300 files wait"},
		{table.Health{ExpiryErr: errors.New("access denied")}, api.AttentionExpiryFailing, "access denied Check that the warehouse"},
	} {
		list, seen := report{table: "a.t"}, &sighting{Health: c.Health}
		list.ofState(seen)
		list.ofCommits(seen, 0)
		list.ofUpkeep(seen)
		if c.kind == "" {
			require.Empty(t, list.items)
			continue
		}
		require.Len(t, list.items, 1, c.text)
		require.Equal(t, c.kind, list.items[0].Kind)
		require.Contains(t, list.items[0].Message+" "+list.items[0].Remedy, c.text)
	}
}

func TestTheStalestTableComesFirst(t *testing.T) {
	var names []string
	for _, seen := range stalestFirst([]sighting{
		{name: "idle"},
		{name: "late", Health: table.Health{Freshness: time.Minute}},
		{name: "patient", Health: table.Health{Freshness: time.Hour, CommitInterval: time.Hour}},
		{name: "worst", Health: table.Health{Freshness: 2 * time.Minute}},
	}) {
		names = append(names, seen.name)
	}
	require.Equal(t, []string{"worst", "late", "idle", "patient"}, names)
}
