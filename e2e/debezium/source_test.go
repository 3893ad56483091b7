//go:build debezium

package debezium_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/e2e/internal/pgserver"
)

// A source is a PostgreSQL server whose changes can be captured.
type source struct{ *pgserver.Server }

func startSource(t *testing.T) source {
	return source{pgserver.Start(t, "fsync=off", "wal_level=logical", "log_min_messages=panic")}
}

// run runs a script of testdata, and gives what it selects.
func (s source) run(t *testing.T, script string) []byte {
	psql := exec.Command(pgserver.Program("psql"), "-h", "127.0.0.1", "-p", s.Port, "-U", "postgres", "-XqAt", "-v", "ON_ERROR_STOP=1", "-f", filepath.Join("testdata", script))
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
			provide.transaction.metadata=true heartbeat.interval.ms=1000 %s`, c.name, s.Port, c.settings)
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
