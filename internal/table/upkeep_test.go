package table_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/server"
	"github.com/frazildb/frazil/internal/testkit"
	"github.com/frazildb/frazil/internal/testkit/s3test"
)

const partitions = 4

// scattered makes a table on S3 with two files in each partition.
func scattered(t *testing.T, rewriteMemory int64) (*s3test.Proxy, *testkit.Table, func() testkit.Answer) {
	proxy := s3test.Start(t).Proxy(t)
	s := testkit.Start(t, testkit.OnS3(proxy.Endpoint), func(c *server.Config) { c.Memory.Rewrites = rewriteMemory })
	table := s.Create(`{"name": "a.t", "columns": [{"name": "id", "type": "long"}, {"name": "p", "type": "long"}], "primary_key": ["id"],
		"buckets": 1, "partition_by": ["p"], "properties": {"frazil.commit-interval": "1h", "frazil.compaction.auto": "false"}}`)
	for file := range 2 {
		var rows strings.Builder
		for p := range partitions {
			fmt.Fprintf(&rows, "{\"id\":%d,\"p\":%d}\n", file*partitions+p, p)
		}
		table.Commit(rows.String())
	}
	return proxy, table, func() testkit.Answer { return s.Do(http.MethodPost, table.Path+"/compact", "") }
}

func TestSmallRewritesOnS3RunTogether(t *testing.T) {
	proxy, table, compact := scattered(t, 16<<30)
	proxy.Decide(s3test.InSteps(2*partitions, partitions, 2, 1)) // inputs, outputs, a manifest with its list, metadata
	compact().Want(t, http.StatusOK)
	proxy.Decide(nil)
	require.EqualValues(t, partitions, table.Info().Statistics.DataFiles)
	table.Sound(2 * partitions)
}

func TestRewritesTakeTurnsWhenMemoryIsShort(t *testing.T) {
	proxy, _, compact := scattered(t, 1<<20)
	var reading atomic.Int32
	proxy.Decide(func(r *http.Request) s3test.Fate {
		if r.Method == http.MethodGet {
			defer reading.Add(-1)
			if reading.Add(1) > 2 {
				return s3test.Deny
			}
			time.Sleep(50 * time.Millisecond)
		}
		return s3test.Pass
	})
	compact().Want(t, http.StatusOK)
}

func TestAFailedRewriteLeavesTheOthersToCommit(t *testing.T) {
	proxy, table, compact := scattered(t, 16<<30)
	var denied atomic.Bool
	proxy.Decide(func(r *http.Request) s3test.Fate {
		if r.Method == http.MethodPut && !denied.Swap(true) {
			return s3test.Deny
		}
		return s3test.Pass
	})
	compact().Refused(t, http.StatusServiceUnavailable, "AccessDenied")
	require.EqualValues(t, partitions+1, table.Info().Statistics.DataFiles)
	table.Sound(2 * partitions)
}
