package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
)

// child adds a snapshot to main, if that is still where a load found it.
func child(l loaded, id int) string {
	head, parent := "null", ""
	if l.Metadata.Head != 0 {
		head, parent = fmt.Sprint(l.Metadata.Head), fmt.Sprint(`, "parent-snapshot-id": `, l.Metadata.Head)
	}
	return fmt.Sprintf(`"requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": %s}], "updates": [%s]`,
		head, addSnapshot(id, l.Metadata.Sequence+1, parent))
}

func TestRacingClientsLoseNoCommit(t *testing.T) {
	h := startLakehouse(t)
	h.plain("t").Want(t, 200)
	const clients = 32
	var racers sync.WaitGroup
	for id := 1; id <= clients; id++ {
		racers.Go(func() {
			h.commit("t", setProperty(fmt.Sprint("client-", id), "here")).Want(t, 200)
			for {
				if answer := h.Do("POST", tablesOfA+"/t", "{"+child(h.load("t"), id)+"}"); answer.Status != 409 {
					answer.Want(t, 200)
					return
				}
			}
		})
	}
	racers.Wait()
	h.Restart()
	table, parents := h.load("t"), map[int]int{}
	for _, s := range table.Metadata.Snapshots {
		parents[s.ID] = s.Parent
	}
	ancestors := 0
	for id := table.Metadata.Head; id != 0; id = parents[id] {
		ancestors++
	}
	require.Equal(t, clients, ancestors)
	require.Len(t, table.Metadata.Properties, clients)
	require.Equal(t, 1+2*clients, h.metadataFiles(table), "a refused commit has left a file")
}

func (h *lakehouse) transact(changes ...string) testkit.Answer {
	return h.Do("POST", "/v1/transactions/commit", `{"table-changes": [`+strings.Join(changes, ",")+`]}`)
}

func change(name, commit string) string {
	return fmt.Sprintf(`{"identifier": %s, %s}`, identifier(name), commit)
}

func TestTransactionIsAllOrNone(t *testing.T) {
	h := startLakehouse(t)
	x, y := h.read(h.plain("x")), h.read(h.plain("y"))
	pairs(h.Server, "a.streaming")
	h.transact(change("a.x", child(x, 1)), change("a.y", child(y, 1))).Want(t, 204)
	stale := y
	x, y = h.load("x"), h.load("y")
	require.Equal(t, []int{1, 1}, []int{x.Metadata.Head, y.Metadata.Head})

	good := change("a.x", child(x, 2))
	moved := fmt.Sprintf(`"updates": [{"action": "set-location", %s}]`, located(h.root+"/elsewhere"))
	h.transact(good, change("a.y", child(stale, 2))).Refused(t, 409, "in a.y")
	h.transact(good, change("a.missing", child(y, 2))).Refused(t, 404, "a.missing")
	h.transact(good, change("a.streaming", child(y, 2))).Refused(t, 400, "streaming table")
	h.transact(good, good).Refused(t, 400, "twice")
	h.transact(good, `{"updates": []}`).Refused(t, 400, "identifier")
	h.transact(change("a.x", moved), change("a.y", moved)).Refused(t, 400, "overlaps")
	h.Restart()
	require.Equal(t, []loaded{x, y}, []loaded{h.load("x"), h.load("y")})

	// Opposite orders must not deadlock, and the last to commit must have both tables.
	var racers sync.WaitGroup
	for n := range 16 {
		racers.Go(func() {
			set := `"updates": [` + setProperty("last", fmt.Sprint(n)) + `]`
			both := []string{change("a.x", set), change("a.y", set)}
			h.transact(both[n%2], both[1-n%2]).Want(t, 204)
		})
	}
	racers.Wait()
	require.Equal(t, h.load("x").Metadata.Properties["last"], h.load("y").Metadata.Properties["last"])
}

func TestStagedCreate(t *testing.T) {
	h := startLakehouse(t)
	staged := h.read(h.plain("t", `"stage-create": true`))
	require.Empty(t, staged.File)
	h.Do("HEAD", tablesOfA+"/t", "").Want(t, 404)
	create := func(name, id string, more ...string) testkit.Answer {
		return h.Do("POST", tablesOfA+"/"+name, fmt.Sprintf(`{"requirements": [{"type": "assert-create"}], "updates": [
			{"action": "assign-uuid", "uuid": %q}, {"action": "add-schema", "schema": %s}, {"action": "set-current-schema", "schema-id": -1},
			{"action": "add-spec", "spec": {"fields": []}}, {"action": "set-default-spec", "spec-id": -1},
			{"action": "add-sort-order", "sort-order": {"order-id": 0, "fields": []}}, {"action": "set-default-sort-order", "sort-order-id": -1}
			%s]}`, id, schemaJSON, strings.Join(append([]string{""}, more...), ",")))
	}
	id := staged.Metadata.UUID
	create("t", id, addSnapshot(1, 1, `, "parent-snapshot-id": 9`)).Refused(t, 400, "unknown parent")
	create("t", id, setProperty("frazil.primary-key", "id")).Refused(t, 400, "cannot become a streaming table")
	h.Do("POST", tablesOfA+"/t", `{"requirements": [{"type": "assert-create"}], "updates": []}`).Want(t, 400)
	created := h.read(create("t", id, addSnapshot(1, 1, "")))
	require.Equal(t, []any{staged.Metadata.Location, 1}, []any{created.Metadata.Location, created.Metadata.Head})
	create("t", id).Refused(t, 409, "already exists")
	create("copy", id).Refused(t, 400, "has the UUID")
}

func TestSnapshotsAndETags(t *testing.T) {
	h := startLakehouse(t)
	h.plain("t").Want(t, 200)
	for id := 1; id <= 3; id++ {
		h.Do("POST", tablesOfA+"/t", "{"+child(h.load("t"), id)+"}").Want(t, 200)
	}
	committed := h.commit("t", `{"action": "set-snapshot-ref", "ref-name": "first", "type": "tag", "snapshot-id": 1}`).Want(t, 200)
	get := func(query, known string) testkit.Answer {
		return h.Do("GET", tablesOfA+"/t"+query, "", "If-None-Match", known)
	}
	all := committed.Header.Get("ETag")
	refs := get("?snapshots=refs", all)
	kept := h.read(refs).Metadata.Snapshots
	require.Len(t, kept, 2)
	require.Equal(t, []int{1, 3}, []int{kept[0].ID, kept[1].ID})
	require.Len(t, h.read(get("", refs.Header.Get("ETag"))).Metadata.Snapshots, 3)
	get("?snapshots=refs", refs.Header.Get("ETag")).Want(t, 304)
	get("?snapshots=all", `"other", W/`+all).Want(t, 304)
	get("?snapshots=some", "").Refused(t, 400, "all or refs")
	h.commit("t", setProperty("k", "v")).Want(t, 200)
	get("", all).Want(t, 200)
}

func TestMetricsReports(t *testing.T) {
	h := startLakehouse(t)
	h.plain("t").Want(t, 200)
	const report = `{"report-type": "scan-report", "table-name": "a.t", "snapshot-id": 1, "metrics": {"files": {"unit": "count", "value": 1}}}`
	h.Do("POST", tablesOfA+"/t/metrics", report).Want(t, 204)
	h.Do("POST", tablesOfA+"/u/metrics", report).Want(t, 404)
	h.Do("POST", tablesOfA+"/t/metrics", `{}`).Refused(t, 400, "report-type")
}
