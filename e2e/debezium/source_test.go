//go:build debezium

package debezium_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A source is a PostgreSQL server on a loopback port.
type source struct{ port string }

func postgresProgram(name string) string {
	return filepath.Join(os.Getenv("FRAZIL_TEST_POSTGRES"), name)
}

func startSource(t *testing.T) source {
	dir, err := os.MkdirTemp("", "frazil-postgres-") // another user cannot reach into t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	owner := unprivileged(t, dir)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(postgresProgram(name), append(args, "-D", dir)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	output, err := command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)

	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := source{port: strconv.Itoa(free.Addr().(*net.TCPAddr).Port)}
	require.NoError(t, free.Close())
	server := command("postgres", "-p", s.port, "-h", "127.0.0.1", "-k", "", "-F", "-c", "wal_level=logical", "-c", "log_min_messages=panic")
	server.Stderr = t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	ready := func() bool {
		return exec.Command(postgresProgram("pg_isready"), "-h", "127.0.0.1", "-p", s.port).Run() == nil
	}
	require.Eventually(t, ready, time.Minute, 50*time.Millisecond)
	return s
}

// unprivileged gives a folder to the user nobody if the test runs as root, which PostgreSQL refuses to.
func unprivileged(t *testing.T, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	var owner syscall.Credential
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &owner.Uid, &owner.Gid)
	require.NoError(t, err)
	require.NoError(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	return &owner
}

// run runs a script of testdata, and gives what it selects.
func (s source) run(t *testing.T, script string) []byte {
	psql := exec.Command(postgresProgram("psql"), "-h", "127.0.0.1", "-p", s.port, "-U", "postgres", "-XqAt", "-v", "ON_ERROR_STOP=1", "-f", filepath.Join("testdata", script))
	psql.Env, psql.Stderr = append(os.Environ(), "PGCLIENTENCODING=UTF8"), t.Output()
	output, err := psql.Output()
	require.NoError(t, err)
	return output
}

// A record is what an engine hands its consumer.
type record struct {
	Engine string          `json:"engine"`
	Key    json.RawMessage `json:"key"`
	Value  json.RawMessage `json:"value"`
}

// capture starts the connectors. It gives a function that reads each one's records, until all have given one with some text.
func (s source) capture(t *testing.T, connectors []connector) (until func(text string) map[string][]record) {
	args := []string{
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-classpath", filepath.Join(os.Getenv("FRAZIL_TEST_DEBEZIUM"), "*"), "Engines.java",
	}
	for _, c := range connectors {
		settings := fmt.Sprintf(`name=%[1]s slot.name=%[1]s publication.name=%[1]s topic.prefix=%[1]s
			connector.class=io.debezium.connector.postgresql.PostgresConnector plugin.name=pgoutput
			database.hostname=127.0.0.1 database.port=%s database.user=postgres database.dbname=postgres
			offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore
			skipped.operations=none converter.replace.null.with.default=false
			provide.transaction.metadata=true heartbeat.interval.ms=1000 %s`, c.name, s.port, c.settings)
		args = append(args, strings.Join(strings.Fields(settings), "\n"))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	java := exec.CommandContext(ctx, "java", args...)
	java.Stderr = t.Output()
	_, err := java.StdinPipe() // whose end stops it, even if the test is killed
	require.NoError(t, err)
	output, err := java.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, java.Start())
	t.Cleanup(func() {
		cancel()
		_ = java.Wait()
	})
	decoder := json.NewDecoder(output)
	return func(text string) map[string][]record {
		records := make(map[string][]record)
		for done := 0; done < len(connectors); {
			var r record
			require.NoError(t, decoder.Decode(&r), "waiting for %s", text)
			if records[r.Engine] = append(records[r.Engine], r); bytes.Contains(r.Value, []byte(text)) {
				done++
			}
		}
		return records
	}
}
