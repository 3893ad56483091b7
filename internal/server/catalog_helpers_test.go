package server_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/testkit"
)

const (
	tablesOfA = "/v1/namespaces/a/tables"
	viewsOfA  = "/v1/namespaces/a/views"
)

// A lakehouse is a server with the namespace a, as engines see it.
type lakehouse struct {
	*testkit.Server
	t    *testing.T
	root string
}

func startLakehouse(t *testing.T) *lakehouse {
	s := testkit.Start(t)
	s.Do("POST", "/v1/namespaces", `{"namespace": ["a"]}`).Want(t, 200)
	return &lakehouse{s, t, s.Tables.Lake.Store.Root()}
}

// plain asks for a plain table in a, with more fields in the body.
func (h *lakehouse) plain(name string, more ...string) testkit.Answer {
	return h.Do("POST", tablesOfA, fmt.Sprintf(`{"name": %q, "schema": %s %s}`, name, schemaJSON, strings.Join(append([]string{""}, more...), ",")))
}

func (h *lakehouse) commit(name string, list ...string) testkit.Answer {
	return h.Do("POST", tablesOfA+"/"+name, updates(strings.Join(list, ",")))
}

func (h *lakehouse) load(name string) loaded { return h.read(h.Do("GET", tablesOfA+"/"+name, "")) }

func (h *lakehouse) register(name, file string, overwrite bool) testkit.Answer {
	return h.Do("POST", "/v1/namespaces/a/register", fmt.Sprintf(`{"name": %q, "metadata-location": %q, "overwrite": %t}`, name, file, overwrite))
}

// rename renames one of the "tables" or "views". The names have a namespace of one level.
func (h *lakehouse) rename(kind, from, to string) testkit.Answer {
	return h.Do("POST", "/v1/"+kind+"/rename", fmt.Sprintf(`{"source": %s, "destination": %s}`, identifier(from), identifier(to)))
}

func identifier(name string) string {
	namespace, last, _ := strings.Cut(name, ".")
	return fmt.Sprintf(`{"namespace": [%q], "name": %q}`, namespace, last)
}

func located(location string) string { return fmt.Sprintf(`"location": %q`, location) }

func setProperty(name, value string) string {
	return fmt.Sprintf(`{"action": "set-properties", "updates": {%q: %q}}`, name, value)
}

func onDisk(location string) string { return strings.TrimPrefix(location, "file://") }

// loaded is the answer that holds a table or view.
type loaded struct {
	File     string `json:"metadata-location"`
	Metadata struct {
		UUID       string `json:"table-uuid"`
		Version    int    `json:"format-version"`
		Location   string
		Properties map[string]string
		Head       int `json:"current-snapshot-id"`
		Snapshots  []struct {
			ID     int `json:"snapshot-id"`
			Parent int `json:"parent-snapshot-id"`
		}
		Sequence int `json:"last-sequence-number"`

		Current  int `json:"current-version-id"`
		Versions []json.RawMessage
		Log      []json.RawMessage `json:"version-log"`
	}
}

func (h *lakehouse) read(answer testkit.Answer) (l loaded) {
	h.t.Helper()
	answer.Want(h.t, 200).Decode(h.t, &l)
	return l
}

func (h *lakehouse) metadataFiles(l loaded) int {
	files, err := os.ReadDir(onDisk(l.Metadata.Location) + "/metadata")
	require.NoError(h.t, err)
	return len(files)
}
