//go:build engines

package engines_test

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/frazildb/frazil/api"
)

// A large rewrite has many pages, a page index and a bloom filter, by all of which an engine may skip rows.
func TestLargeSortedFiles(t *testing.T) {
	const rows = 12_000
	at := func(n int) time.Time { return time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC).AddDate(0, 0, n) }
	s := serve(t, 2)
	for kind, key := range map[string]func(n int) any{
		"int":         func(n int) any { return 3*n - rows },
		"long":        func(n int) any { return (n - rows/2) << 33 },
		"date":        func(n int) any { return at(n).Format(time.DateOnly) },
		"timestamptz": func(n int) any { return at(n).Format(time.RFC3339) },
		"timestamp":   func(n int) any { return at(n).Format("2006-01-02T15:04:05") },
		"string":      func(n int) any { return fmt.Sprint("é", n) },
		"binary":      func(n int) any { return base64.StdEncoding.EncodeToString([]byte{byte(n), 0, byte(n >> 8)}) },
		"uuid":        func(n int) any { return fmt.Sprintf("%08x-0000-4000-8000-000000000000", n*357_913) },
	} {
		t.Run(kind, func(t *testing.T) {
			tb := s.create(t, api.TableDefinition{Name: "large.of_" + kind, Columns: columns("id", kind, "n", "long", "s", "string"), SortBy: []string{"s desc"}, Buckets: 1})
			all := make([]row, rows)
			for n := range all {
				all[n] = row{"id": key(n), "n": n, "s": fmt.Sprintf("%05d", n*7919%rows)}
			}
			tb.commit(t, all...)
			_, err := s.client.Table(tb.Name).Compact(t.Context())
			must(t, err)
			tb.commit(t, row{"id": key(7), "_op": "delete"})
			s.eachEngine(t, func(t *testing.T, e *reader) {
				for _, n := range []int{1, rows - 1} {
					sameRows(t, "by key", e.scan(t, tb.Name, &filter{"id", kind, "=", key(n)}), all[n:n+1])
				}
				sameRows(t, "by the sort column", e.scan(t, tb.Name, &filter{"s", "string", "=", all[9000]["s"]}), all[9000:9001])
				sameRows(t, "a deleted row", e.scan(t, tb.Name, &filter{"s", "string", "=", all[7]["s"]}), nil)
			})
		})
	}
}
