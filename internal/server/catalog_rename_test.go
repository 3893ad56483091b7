package server_test

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/client"
)

func TestRenameUnderLoadLosesNothing(t *testing.T) {
	h := startLakehouse(t)
	h.Do("POST", "/v1/namespaces", `{"namespace": ["b"]}`).Want(t, 200)
	nameOf := func(n int32) string { return fmt.Sprintf("%c.t%d", 'a'+n%2, n) }
	first := pairs(h.Server, nameOf(0))
	first.Set("frazil.commit-interval", "100ms")
	cursor, before := first.Put(ids(0, 0, 0)), first.Info()
	h.rename("tables", nameOf(0), "missing.t").Refused(t, 404, "Namespace does not exist")

	var renames, lastID atomic.Int32
	for range 2 {
		var writers sync.WaitGroup
		var done atomic.Bool
		written := make(chan struct{}, 1)
		for range 4 {
			writers.Go(func() {
				for !done.Load() {
					id := int(lastID.Add(1))
					answer := h.Table(nameOf(renames.Load())).Post("", ids(id, id, 1))
					for answer.Status == 404 { // it was sent to the old name, and nothing was applied
						answer = h.Table(nameOf(renames.Load())).Post("", ids(id, id, 1))
					}
					answer.Want(t, 200)
					select {
					case written <- struct{}{}:
					default:
					}
				}
			})
		}
		for range 10 {
			<-written
			table := h.Table(nameOf(renames.Load()))
			writers.Go(func() { h.Do("POST", table.Path+"/flush", "") }) // a commit for the rename to meet
			h.rename("tables", table.Name, nameOf(renames.Load()+1)).Want(t, 204)
			renames.Add(1)
		}
		done.Store(true)
		writers.Wait()
		h.Restart()
	}
	table := h.Table(nameOf(renames.Load()))
	table.Sound(int(lastID.Load()) + 1)
	require.Len(t, table.Rows(), int(lastID.Load())+1)
	require.Len(t, table.Events(cursor), int(lastID.Load()))
	after := table.Info()
	require.Equal(t, []any{table.Name, before.UUID, before.Changelog.Stream, before.Changelog.Incarnation},
		[]any{after.Name, after.UUID, after.Changelog.Stream, after.Changelog.Incarnation})
	require.Empty(t, pairs(h.Server, nameOf(0)).Events(client.Earliest))
}

func TestJSONFeedFollowsARename(t *testing.T) {
	h := startLakehouse(t)
	conn, _, _ := outsider(t, h.Server)
	live, err := conn.SubscribeSync("frazil.changes.>")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	write := func(name string, id int) {
		t.Helper()
		h.Table(name).Put(ids(id, id, 0))
		msg, err := live.NextMsgWithContext(ctx)
		require.NoError(t, err)
		require.Equal(t, "frazil.changes."+name, msg.Subject)
		require.Contains(t, string(msg.Data), fmt.Sprintf(`"after":{"id":%d,`, id), "an event is missing, or has come again")
		require.Contains(t, string(msg.Data), fmt.Sprintf(`"table":%q`, name))
	}
	const feed = "frazil.changelog.json"
	pairs(h.Server, "a.t").Set(feed, "true")
	write("a.t", 1)
	h.rename("tables", "a.t", "a.u").Want(t, 204)
	write("a.u", 2)
	require.Equal(t, "frazil.changes.a.u", h.Table("a.u").Info().Changelog.JSONSubject)

	// A feed that is off gives up its subject too.
	h.Table("a.u").Set(feed, "false")
	h.rename("tables", "a.u", "a.w").Want(t, 204)
	pairs(h.Server, "a.u").Set(feed, "true")
	write("a.u", 3)
}

func TestNamesMayHoldSlashes(t *testing.T) {
	h := startLakehouse(t)
	h.Do("POST", "/v1/namespaces", `{"namespace": ["../b"]}`).Want(t, 200)
	created := h.read(h.Do("POST", "/v1/namespaces/..%2Fb/tables", `{"name": "x/y", "schema": `+schemaJSON+`}`))
	require.Regexp(t, "^"+regexp.QuoteMeta(h.root)+"/___b--[0-9a-f]{16}/x_y-", created.Metadata.Location)
	require.Equal(t, created, h.read(h.Do("GET", "/v1/namespaces/..%2Fb/tables/x%2Fy", "")))
}
