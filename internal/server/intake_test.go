package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
)

// columnsOf writes a table's columns as "name type, …".
func columnsOf(table *testkit.Table) string {
	var columns []string
	for _, c := range table.Info().Columns {
		columns = append(columns, c.Name+" "+strings.Trim(string(c.Type), `"`))
	}
	return strings.Join(columns, ", ")
}

func TestCreateFromTheBody(t *testing.T) {
	s := testkit.Start(t)
	table := s.Table("a.t")
	table.Post("?key=id", `{"id":1}`).Refused(t, 400, "needs create=true")
	table.Post("?create=true&key=id", ``).Refused(t, 400, "no columns")
	table.Post("?create=true&key=k", `{"id":1}`).Refused(t, 400, `the key names "k"`)
	table.Post("?create=true&key=id", `{"id":1} {"v":2}`).Refused(t, 400, "a key column")
	s.Do("GET", "/api/v1/tables/a.t", "").Want(t, 404)

	// The last row, far beyond what is held in memory, decides the type of v.
	var body strings.Builder
	for id := range 50_000 {
		fmt.Fprintf(&body, `{"region":"eu","id":%d,"v":1,"zip":"00123"}`+"\n", id)
	}
	body.WriteString(`{"region":"eu","id":0,"v":1.5}`)
	table.Post("?create=true&key=Region,id", body.String()).Want(t, 200)
	require.Equal(t, "region string, id long, v double, zip string", columnsOf(table))
	require.Equal(t, "id", table.Info().BucketKey)
	table.Sound(50_000)
	table.Post("?create=true&key=id", `{"id":1}`).Refused(t, 400, `exists with the key ["region" "id"]`)
	table.Post("?create=true", `{"region":"eu","id":1,"w":1}`).Refused(t, 400, "no such column")
}

func TestCreatorsMayRace(t *testing.T) {
	table := testkit.Start(t).Table("a.t")
	var writers sync.WaitGroup
	for id := range 8 {
		writers.Go(func() { table.Post("?create=true", ids(id, id, 0)).Want(t, 200) })
	}
	writers.Wait()
	table.Sound(8)
}

func TestCreatingNeedsTheNamespace(t *testing.T) {
	g := guard(t)
	narrow, wide := g.principal("narrow", onTable("write", "a.t")), g.principal("wide", onNamespace("write", "a"))
	const path = "/api/v1/tables/a.t/rows?create=true&key=id"
	g.as(narrow, "POST", path, `{"id":1}`).Want(t, 403)
	g.as(wide, "POST", path, `{"id":1}`).Want(t, 200)
	g.as(narrow, "POST", path, `{"id":2}`).Want(t, 200)
	require.Regexp(t, `msg=audit principal=wide .* result=ok create=a.t`, g.log.String())
	require.Equal(t, 2, strings.Count(g.log.String(), "create=a.t"))
}
