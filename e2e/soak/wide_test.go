package soak

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
)

var columns = flag.Int("columns", 0, "how many columns TestWideTable has; it is skipped without")

func TestWideTable(t *testing.T) {
	if *columns == 0 {
		t.Skip("a soak: run it with -columns 2000")
	}
	const rows, batch = 60_000, 500
	server := serve(t, cmp.Or(*memory, "1GiB"), "--hot-disk", "0")
	c := Connect(t, server.URL)
	d := api.TableDefinition{Name: "soak.wide", PrimaryKey: []string{"c0"}, SortBy: []string{"c1"}, Buckets: 2, Properties: map[string]string{"frazil.files.grace": "10s"}}
	var header []byte
	for n := range *columns {
		d.Columns = append(d.Columns, api.Column{Name: fmt.Sprint("c", n), Type: api.Primitive([]string{"long", "long", "double", "string"}[n%4])})
		header = fmt.Appendf(header, "c%d,", n)
	}
	_, err := c.CreateTable(t.Context(), d)
	require.NoError(t, err)
	table := c.Table(d.Name)
	line := func(body []byte, id int) []byte {
		random := rand.New(rand.NewPCG(uint64(id), 0))
		body = strconv.AppendInt(append(body, '\n'), int64(id), 10)
		for range *columns - 1 {
			body = strconv.AppendInt(append(body, ','), random.Int64N(100_000), 10)
		}
		return body
	}
	use, began := server.meter(), time.Now()
	for first := 0; first < rows; first += batch {
		body := bytes.Clone(header[:len(header)-1])
		for id := first; id < first+batch; id++ {
			body = line(body, id)
		}
		_, err := table.Write(t.Context(), client.CSV, body, client.WriteOptions{})
		require.NoError(t, err)
	}
	t.Logf("load: %.0f rows/s; %s", perSecond(rows, began), use())
	use, began = server.meter(), time.Now()
	compacted, err := table.Compact(t.Context())
	require.NoError(t, err)
	t.Logf("compact: %.1f s to %+v; %s", time.Since(began).Seconds(), compacted.Contents, use())

	var found map[string]json.RawMessage
	_, err = table.Get(t.Context(), &found, 17)
	require.NoError(t, err)
	for n, want := range bytes.Split(line(nil, 17)[1:], []byte{','}) {
		require.Equal(t, string(want), string(bytes.TrimSuffix(bytes.Trim(found[fmt.Sprint("c", n)], `"`), []byte(".0"))))
	}
	require.Contains(t, server.Run("check", d.Name), fmt.Sprint("the same ", rows, " rows"))
	server.checkPeak()
}
