//go:build engines

// Package engines_test reads Frazil's tables with real engines. The script "run" installs them and runs these tests.
package engines_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/frazildb/frazil/e2e/internal/binary"
)

const (
	spark      = "spark"
	duckdb     = "duckdb"
	pyiceberg  = "pyiceberg"
	pyarrow    = "pyarrow"
	clickhouse = "clickhouse"
	trino      = "trino"
)

var (
	frazil binary.Binary
	// readers outlive the tests that start them, because Spark takes many seconds to start.
	readers = map[string]*reader{}
)

func TestMain(m *testing.M) {
	if os.Getenv("FRAZIL_TEST_ENGINES") == "" {
		fmt.Fprintln(os.Stderr, "run these tests with e2e/engines/run, which installs the engines")
		os.Exit(1)
	}
	frazil.Main(m)
	for _, r := range readers {
		r.close()
	}
}

// python prepares a run of a program with the installed packages.
func python(program string, args ...string) *exec.Cmd {
	path, _ := filepath.Abs(program) // fails only without a working directory, and then so does the run
	venv := filepath.Join(os.Getenv("FRAZIL_TEST_ENGINES"), "venv", "bin")
	cmd := exec.Command(filepath.Join(venv, "python"), append([]string{path}, args...)...)
	// SPARK_HOME would put another Spark in place of the pinned one, and an engine must find no storage keys of its own.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPARK_") || strings.HasPrefix(v, "AWS_") })
	cmd.Env = append(inherited, "PATH="+venv+string(os.PathListSeparator)+os.Getenv("PATH"),
		"TZ=UTC", "LC_ALL=C.UTF-8", "SPARK_LOCAL_IP=127.0.0.1",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	return cmd
}

// A reader is a running program of the folder "readers", whose methods the tests call.
type reader struct {
	name    string
	cmd     *exec.Cmd
	calls   io.WriteCloser
	answers *json.Decoder
	log     *os.File
}

// startReader gives the reader that the tests share.
func startReader(t *testing.T, name string) *reader {
	t.Helper()
	if readers[name] == nil {
		readers[name] = launchReader(t, name)
	}
	return readers[name]
}

// ownReader gives a reader that ends with the test.
func ownReader(t *testing.T, name string) *reader {
	t.Helper()
	r := launchReader(t, name)
	t.Cleanup(r.close)
	return r
}

func launchReader(t *testing.T, name string) *reader {
	t.Helper()
	r := &reader{name: name, cmd: python(filepath.Join("readers", name+"_reader.py"))}
	if name == clickhouse {
		r.cmd.Env = append(r.cmd.Env, "PYTHONPATH="+filepath.Join(os.Getenv("FRAZIL_TEST_ENGINES"), clickhouse))
	}
	var err error
	r.cmd.Dir, err = os.MkdirTemp("", "frazil-"+name+"-")
	must(t, err)
	r.log, err = os.Create(filepath.Join(r.cmd.Dir, "log"))
	must(t, err)
	r.cmd.Stderr = r.log
	r.calls, err = r.cmd.StdinPipe()
	must(t, err)
	answers, err := r.cmd.StdoutPipe()
	must(t, err)
	r.answers = json.NewDecoder(answers)
	r.answers.UseNumber()
	must(t, r.cmd.Start())
	return r
}

// try calls a method, and gives the exception that it raises. The result may be nil.
func (r *reader) try(t *testing.T, result any, method string, arguments ...any) error {
	t.Helper()
	hung := time.AfterFunc(5*time.Minute, func() { _ = r.cmd.Process.Kill() })
	defer hung.Stop()
	answer := struct {
		Result any    `json:"result"`
		Error  string `json:"error"`
	}{Result: result}
	err := json.NewEncoder(r.calls).Encode(map[string]any{"method": method, "arguments": arguments})
	if err == nil {
		err = r.answers.Decode(&answer)
	}
	if err != nil {
		log, _ := os.ReadFile(r.log.Name())
		maps.DeleteFunc(readers, func(_ string, shared *reader) bool { return shared == r })
		r.close()
		t.Fatalf("%s died or hung in %s: %v\n%s", r.name, method, err, log[max(0, len(log)-4000):])
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return nil
}

// call is try for a method that must succeed.
func (r *reader) call(t *testing.T, result any, method string, arguments ...any) {
	t.Helper()
	if err := r.try(t, result, method, arguments...); err != nil {
		t.Fatalf("%s: %s %.300s: %v", r.name, method, spell(t, arguments), err)
	}
}

// sql runs a statement in Spark, DuckDB or Trino.
func (r *reader) sql(t *testing.T, format string, args ...any) (rows []row) {
	t.Helper()
	r.call(t, &rows, "sql", fmt.Sprintf(format, args...))
	return rows
}

// A filter compares a column, of an Iceberg type, with a value in Frazil's JSON spelling.
type filter struct {
	Column string `json:"column"`
	Type   string `json:"type"`
	Op     string `json:"op"`
	Value  any    `json:"value"`
}

// scan gives the rows of a table that pass a filter, which may be nil.
func (r *reader) scan(t *testing.T, table string, where *filter) (rows []row) {
	t.Helper()
	r.call(t, &rows, "scan", levels(table), where)
	return rows
}

func (r *reader) close() {
	_ = r.calls.Close()
	_ = r.cmd.Wait()
	_ = r.log.Close()
	_ = os.RemoveAll(r.cmd.Dir)
}
