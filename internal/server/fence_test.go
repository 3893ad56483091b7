package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/testkit"
)

// takeOver does what a new owner of one bucket would, behind the running writers' backs.
func takeOver(t *testing.T, s *testkit.Server, table *testkit.Table, bucket int) {
	record, err := s.Tables.Catalog.Record([]string{"a", "t"})
	require.NoError(t, err)
	claimed, err := s.Tables.Catalog.Claim(t.Context(), record)
	require.NoError(t, err)
	log, err := s.Tables.Journal.Log(t.Context(), record.UUID, table.Info().Changelog.Incarnation)
	require.NoError(t, err)
	_, err = log.Claim(t.Context(), 0, bucket, claimed.Log.Buckets[bucket].Epoch, 0)
	require.NoError(t, err)
}

func TestRetryAppliesExactlyTheRest(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.t")
	body := ids(1, 40, 1) + ids(1, 40, 2)
	takeOver(t, s, table, 3)
	table.Post("", body, "Idempotency-Key", "k").Refused(t, 503, "same Idempotency-Key")
	require.Empty(t, testkit.Events(t, table.Table, client.ChangeOptions{Buckets: []int{3}}))
	table.Put(body, "Idempotency-Key", "k")
	require.Len(t, table.Events(client.Earliest), 80)
	table.Sound(40)
}

func TestReplacedOwnerAcknowledgesNothing(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.t", `"buckets": 1`)
	table.Put(ids(1, 1, 0))
	for _, body := range []string{ids(1, 1, 0), ids(1, 1, 1)} { // the first changes nothing
		takeOver(t, s, table, 0)
		table.Post("", body).Refused(t, 503, "taken over")
		require.JSONEq(t, ids(1, 1, 0), s.Do("GET", table.Path+"/row?key=1", "").Body)
	}
}

func TestReplacedOwnerCommitsNothing(t *testing.T) {
	s := testkit.Start(t)
	table := pairs(s, "a.t", `"buckets": 1`)
	table.Put(ids(1, 3, 0))
	takeOver(t, s, table, 0)
	s.Do("POST", table.Path+"/flush", "").Refused(t, 503, "stale")
	require.Empty(t, table.Rows())
	table.Sound(3)
}
