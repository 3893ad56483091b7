package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/e2e/internal/binary"
	"github.com/frazildb/frazil/internal/testkit"
)

var (
	commits    = flag.Int("commits", 0, "how many commits TestTableDoesNotAge makes; it is skipped without")
	commitRate = flag.Float64("commit-rate", 40, "how many it makes a second, at most")
)

func TestTableDoesNotAge(t *testing.T) {
	if *commits == 0 {
		t.Skip("a soak: run it with -commits 20000")
	}
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) { age(t, version) })
	}
}

func age(t *testing.T, version int) {
	const keys, window, young = 100_000, 500, 1000
	require.GreaterOrEqual(t, *commits, young+window/2+window, "-commits must keep the two samples apart")
	server, random := frazil.Serve(t), rand.New(rand.NewPCG(1, 0))
	table := server.URL + "/api/v1/tables/soak.t"
	testkit.Do(t, "POST", server.URL+"/api/v1/tables", fmt.Sprintf(`{"name": "soak.t", "format_version": %d, "primary_key": ["id"],
		"columns": [{"name": "id", "type": "long"}, {"name": "v", "type": "long"}],
		"properties": {"frazil.commit-interval": "1h", "frazil.files.grace": "1s", "frazil.changelog.retention": "2s",
			"frazil.history.every": "2s", "frazil.history.keep": "6s"}}`, version)).Want(t, 201)
	model := make([]int64, keys)
	write := func(rows int, key func(int) int) {
		var body strings.Builder
		for i := range rows {
			id := key(i)
			model[id] = random.Int64()
			fmt.Fprintf(&body, `{"id":%d,"v":%d}`, id, model[id])
		}
		testkit.Do(t, "POST", table+"/rows", body.String()).Want(t, 200)
	}
	write(keys, func(i int) int { return i })

	// The grace, the retention and the history are times, so what they keep on disk depends on the rate of commits.
	pace := time.NewTicker(time.Duration(float64(time.Second) / *commitRate))
	defer pace.Stop()
	var early, late costs
	mostDeletes := 0
	for n := 1; n <= *commits; n++ {
		<-pace.C
		write(200, func(int) int { return random.IntN(keys) })
		var statistics api.Statistics
		testkit.Do(t, "POST", table+"/flush", "").Want(t, 200).Decode(t, &statistics)
		switch {
		case n > young-window/2 && n <= young+window/2:
			early.add(t, server, statistics)
		case n > *commits-window:
			late.add(t, server, statistics)
		}
		if n == young+window/2 {
			t.Logf("around commit %d: %s", young, &early)
		}
		if version == 2 && n%23 == 0 { // a prime, so that it meets every stage of upkeep's cycles
			mostDeletes = max(mostDeletes, mostDeleteFiles(t, server.URL))
		}
	}
	t.Logf("up to commit %d: %s", *commits, &late)
	assert.Less(t, Median(late.commitMillis), 1.5*Median(early.commitMillis), "milliseconds a commit")
	assert.Less(t, Median(late.metadataKB), min(300, 1.5*Median(early.metadataKB)), "KB of metadata")
	assert.Less(t, Median(late.files), 1.5*Median(early.files), "files")
	assert.Less(t, Median(late.diskMB), 1.5*Median(early.diskMB), "MB on disk")
	if version == 2 {
		t.Logf("most delete files of one data file: %d", mostDeletes)
		assert.Positive(t, mostDeletes)
		assert.LessOrEqual(t, mostDeletes, 10, "delete files of one data file")
	}

	require.Contains(t, server.Run("check", "soak.t"), "the same 100000 rows")
	rows := testkit.Scan[struct{ ID, V int64 }](t, testkit.LoadLake(t, server.URL, "soak.t"))
	require.Len(t, rows, keys)
	for _, r := range rows {
		require.Equal(t, model[r.ID], r.V, "key %d", r.ID)
	}
	testkit.Swept(t, server.URL, "soak.t")
}

// costs are samples of a table over a run of commits.
type costs struct {
	first, last                             time.Time
	commitMillis, files, metadataKB, diskMB []float64
}

func (c *costs) add(t *testing.T, server *binary.Server, statistics api.Statistics) {
	if c.last = time.Now(); c.first.IsZero() {
		c.first = c.last
	}
	c.commitMillis = append(c.commitMillis, 1000*statistics.CommitSeconds)
	c.files = append(c.files, float64(statistics.DataFiles+statistics.DeleteFiles))
	if len(c.files)%10 == 0 { // these are slow enough to disturb the pace
		c.metadataKB = append(c.metadataKB, float64(len(testkit.Do(t, "GET", server.URL+"/v1/namespaces/soak/tables/t", "").Body))/1e3)
		c.diskMB = append(c.diskMB, folderMB(server.Data))
	}
}

func (c *costs) String() string {
	return fmt.Sprintf("commit %.1f ms, metadata %.0f KB, %.0f files, disk %.1f MB, at %.1f commits/s", Median(c.commitMillis),
		Median(c.metadataKB), Median(c.files), Median(c.diskMB), float64(len(c.files)-1)/c.last.Sub(c.first).Seconds())
}

func mostDeleteFiles(t *testing.T, server string) (most int) {
	tasks, err := testkit.LoadLake(t, server, "soak.t").Scan().PlanFiles(t.Context())
	require.NoError(t, err)
	for _, task := range tasks {
		most = max(most, len(task.DeleteFiles))
	}
	return most
}
