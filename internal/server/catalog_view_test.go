package server_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
)

func viewVersion(sql string, dialects ...string) string {
	var representations []string
	for _, dialect := range dialects {
		representations = append(representations, fmt.Sprintf(`{"type": "sql", "sql": %q, "dialect": %q}`, sql, dialect))
	}
	return `{"version-id": 1, "timestamp-ms": 1, "schema-id": -1, "summary": {}, "default-namespace": ["a"], "representations": [` + strings.Join(representations, ",") + `]}`
}

func (h *lakehouse) view(name string, more ...string) testkit.Answer {
	return h.Do("POST", viewsOfA, fmt.Sprintf(`{"name": %q, "schema": %s, "view-version": %s %s}`,
		name, schemaJSON, viewVersion("first", "spark"), strings.Join(append([]string{""}, more...), ",")))
}

func redefine(sql string, dialects ...string) string {
	return updates(fmt.Sprintf(`{"action": "add-schema", "schema": %s}, {"action": "add-view-version", "view-version": %s},
		{"action": "set-current-view-version", "view-version-id": -1}`, schemaJSON, viewVersion(sql, dialects...)))
}

func TestViews(t *testing.T) {
	h := startLakehouse(t)
	const v = viewsOfA + "/v"
	h.view("v", `"properties": {"version.history.num-entries": "3"}`).Want(t, 200)
	h.plain("t").Want(t, 200)
	h.plain("v").Refused(t, 409, "View with same name")
	h.view("t").Refused(t, 409, "Table with same name")
	h.Do("POST", "/api/v1/tables", `{"name": "a.v", "columns": [{"name": "id", "type": "long"}], "merge": "append"}`).Want(t, 409)
	h.Do("HEAD", v, "").Want(t, 204)
	h.Do("HEAD", tablesOfA+"/v", "").Want(t, 404)
	require.Equal(t, "NoSuchViewException", h.Do("DELETE", viewsOfA+"/t", "").Refused(t, 404, "a.t").Type)

	require.Equal(t, 2, h.read(h.Do("POST", v, redefine("second", "spark"))).Metadata.Current)
	back := h.read(h.Do("POST", v, redefine("first", "spark"))).Metadata
	require.Equal(t, []int{1, 2, 3}, []int{back.Current, len(back.Versions), len(back.Log)})
	h.Do("POST", v, redefine("third", "spark")).Want(t, 200)
	last := h.read(h.Do("POST", v, redefine("fourth", "spark")))
	require.Equal(t, []int{4, 3, 2}, []int{last.Metadata.Current, len(last.Metadata.Versions), len(last.Metadata.Log)})

	const other = `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`
	h.Do("POST", v, `{"requirements": [{"type": "assert-view-uuid", "uuid": `+other+`}], "updates": []}`).Refused(t, 409, "UUID")
	for body, message := range map[string]string{
		redefine("x", "trino"):                                                  "dialect spark",
		redefine("x", "spark", "SPARK"):                                         "multiple queries",
		redefine("x"):                                                           "needs representations",
		`{"requirements": [{"type": "assert-create"}]}`:                         "unknown to views",
		updates(`{"action": "add-snapshot"}`):                                   "unknown to views",
		updates(`{"action": "assign-uuid", "uuid": ` + other + `}`):             "cannot change",
		updates(`{"action": "upgrade-format-version", "format-version": 2}`):    "format version 1",
		updates(`{"action": "set-current-view-version", "view-version-id": 1}`): "no version 1",
		updates(`{"action": "set-location", "location": "file:///nowhere/v"}`):  "not inside",
		updates(setProperty("version.history.num-entries", "0")):                "positive",
	} {
		h.Do("POST", v, body).Refused(t, 400, message)
	}

	h.Do("POST", "/v1/namespaces", `{"namespace": ["b"]}`).Want(t, 200)
	h.rename("views", "a.v", "a.t").Refused(t, 409, "Table already exists")
	h.rename("tables", "a.v", "b.w").Want(t, 404)
	h.rename("views", "a.v", "b.w").Want(t, 204)
	h.Restart()
	h.Do("GET", v, "").Want(t, 404)
	require.Equal(t, last, h.read(h.Do("GET", "/v1/namespaces/b/views/w", "")))
	h.Do("DELETE", "/v1/namespaces/b", "").Refused(t, 409, "not empty")
	h.Do("DELETE", "/v1/namespaces/b/views/w", "").Want(t, 204)
	register := `{"name": "v", "metadata-location": %q}`
	h.Do("POST", "/v1/namespaces/a/register-view", fmt.Sprintf(register, h.load("t").File)).Refused(t, 400, "not a view's metadata")
	require.Equal(t, last, h.read(h.Do("POST", "/v1/namespaces/a/register-view", fmt.Sprintf(register, last.File))))
}

func TestListsHavePages(t *testing.T) {
	h := startLakehouse(t)
	for _, name := range []string{"1", "2", "3 é", "4", "5"} {
		h.plain("t"+name).Want(t, 200)
		h.view("v"+name).Want(t, 200)
		h.Do("POST", "/v1/namespaces", fmt.Sprintf(`{"namespace": ["a", "n%s", "below"]}`, name)).Want(t, 200)
	}
	list := func(path string) (names []string, next *string) {
		var page struct {
			Namespaces  [][]string
			Identifiers []struct{ Name string }
			Next        *string `json:"next-page-token"`
		}
		h.Do("GET", path, "").Want(t, 200).Decode(t, &page)
		for _, namespace := range page.Namespaces {
			names = append(names, namespace[len(namespace)-1][1:])
		}
		for _, id := range page.Identifiers {
			names = append(names, id.Name[1:])
		}
		return names, page.Next
	}
	for _, path := range []string{tablesOfA + "?", viewsOfA + "?", "/v1/namespaces?parent=a&"} {
		whole, _ := list(path + "pageSize=2")
		require.Len(t, whole, 5)
		var pages [][]string
		for token := new(""); token != nil; {
			var names []string
			names, token = list(path + "pageSize=2&pageToken=" + url.QueryEscape(*token))
			pages = append(pages, names)
		}
		require.Equal(t, [][]string{{"1", "2"}, {"3 é", "4"}, {"5"}}, pages)
		h.Do("GET", path+"pageSize=0", "").Refused(t, 400, "pageSize")
		h.Do("GET", path+"pageToken=*", "").Refused(t, 400, "pageToken")
	}
	_, token := list(tablesOfA + "?pageSize=2&pageToken=")
	h.Do("DELETE", tablesOfA+"/t2", "").Want(t, 204)
	rest, _ := list(tablesOfA + "?pageToken=" + *token)
	require.Equal(t, []string{"3 é", "4", "5"}, rest)
}
