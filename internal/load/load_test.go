package load

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/testkit"
)

func TestInferredKeys(t *testing.T) {
	s := testkit.Start(t)
	run := func(content string) error {
		_, _, err := Job{
			Client: s.Client, Table: api.TableDefinition{Name: "a.t", PrimaryKey: []string{"ID"}}, Input: strings.NewReader(content),
			Options: codec.Options{Format: codec.CSV}, Sample: SampleBytes, OnCreate: func(api.Table) {}, OnProgress: func(int64, int64) {},
		}.Run(t.Context())
		return err
	}
	require.ErrorContains(t, run("id,v\n"), "no rows")
	require.ErrorContains(t, run("id,v\n1.10,5"), "create the table first")
	require.NoError(t, run("id,v\n1.0,5"))
	require.NoError(t, run("id,v\n1,6"))
	require.Equal(t, []string{`{"id":1,"v":6}`}, s.Table("a.t").Rows())
}

func TestFilesLargerThanTheSample(t *testing.T) {
	s := testkit.Start(t)
	var file strings.Builder
	file.WriteString("id,text\n")
	for n := range 50_000 {
		fmt.Fprintf(&file, "%d,%s\n", n, strings.Repeat("x", 100))
	}
	run := func(name, content string, sample int64) (int64, error) {
		rows, _, err := Job{
			Client: s.Client, Table: api.TableDefinition{Name: name}, Input: strings.NewReader(content),
			Options: codec.Options{Format: codec.CSV}, Sample: sample, OnCreate: func(api.Table) {}, OnProgress: func(int64, int64) {},
		}.Run(t.Context())
		return rows, err
	}
	rows, err := run("a.t", file.String(), 100_000)
	require.NoError(t, err)
	require.EqualValues(t, 50_000, rows)
	s.Table("a.t").Sound(50_000)

	bad := file.String() + "late,x\n"
	_, err = run("a.t", bad, SampleBytes)
	require.ErrorContains(t, err, "Nothing was loaded")
	s.Table("a.t").Sound(50_000)

	rows, err = run("a.partly", bad, 100_000)
	require.ErrorContains(t, err, `line 50002, character 1, column "id", value "late"`)
	require.ErrorContains(t, err, fmt.Sprintf("The %d rows at the start", rows))
	s.Table("a.partly").Sound(int(rows))
}
