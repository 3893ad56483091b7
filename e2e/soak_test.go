package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/testkit"
)

var commits = flag.Int("commits", 0, "how many commits the soak test makes; it is skipped without")

// A sample is what a table costs at one moment.
type sample struct{ commitMillis, metadataKB, files, diskMB float64 }

func TestTableDoesNotAge(t *testing.T) {
	const keys, window, young = 100_000, 500, 1000
	if *commits < young+window {
		t.Skip("a soak: run it with -commits 20000")
	}
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			server, random := frazil.Serve(t), rand.New(rand.NewPCG(*seed, 0))
			table := server.URL + "/api/v1/tables/soak.t"
			testkit.Do(t, "POST", server.URL+"/api/v1/tables", fmt.Sprintf(`{"name": "soak.t", "format_version": %d, "primary_key": ["id"],
				"columns": [{"name": "id", "type": "long"}, {"name": "v", "type": "long"}],
				"properties": {"frazil.commit-interval": "1h", "frazil.files.grace": "1s", "frazil.changelog.retention": "2s",
					"frazil.history.every": "2s", "frazil.history.keep": "6s"}}`, version)).Want(t, 201)
			write := func(rows int, key func(int) int) {
				var body strings.Builder
				for i := range rows {
					fmt.Fprintf(&body, `{"id":%d,"v":%d}`, key(i), random.Int64())
				}
				testkit.Do(t, "POST", table+"/rows", body.String()).Want(t, 200)
			}
			write(keys, func(i int) int { return i })
			var early, late []sample
			for n := 1; n <= *commits; n++ {
				write(200, func(int) int { return random.IntN(keys) })
				var statistics api.Statistics
				require.NoError(t, json.Unmarshal([]byte(testkit.Do(t, "POST", table+"/flush", "").Want(t, 200).Body), &statistics))
				switch {
				case n%10 != 0:
				case n > young-window/2 && n <= young+window/2:
					early = append(early, measure(t, server.URL, server.Data, statistics))
				case n > *commits-window:
					late = append(late, measure(t, server.URL, server.Data, statistics))
				}
			}
			before, after := median(early), median(late)
			t.Logf("around commit %d: %+v; at the end: %+v", young, before, after)
			require.Less(t, after.metadataKB, min(300, 1.5*before.metadataKB))
			require.Less(t, after.files, 1.5*before.files)
			require.Less(t, after.diskMB, 1.5*before.diskMB)
			require.Contains(t, server.Run("check", "soak.t"), "the same 100000 rows")
			testkit.Swept(t, server.URL, "soak.t")
		})
	}
}

func measure(t *testing.T, server, data string, statistics api.Statistics) (s sample) {
	s.commitMillis, s.files = 1000*statistics.CommitSeconds, float64(statistics.DataFiles+statistics.DeleteFiles)
	s.metadataKB = float64(len(testkit.Do(t, "GET", server+"/v1/namespaces/soak/tables/t", "").Body)) / 1e3
	require.NoError(t, filepath.WalkDir(data, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil { // it may have been deleted meanwhile
			s.diskMB += float64(info.Size()) / 1e6
		}
		return nil
	}))
	return s
}

func median(samples []sample) sample {
	of := func(field func(sample) float64) float64 {
		var values []float64
		for _, s := range samples {
			values = append(values, field(s))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{
		of(func(s sample) float64 { return s.commitMillis }), of(func(s sample) float64 { return s.metadataKB }),
		of(func(s sample) float64 { return s.files }), of(func(s sample) float64 { return s.diskMB }),
	}
}
