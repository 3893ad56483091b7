package peers

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/e2e/internal/pgserver"
)

// A postgres is a PostgreSQL server with one table.
type postgres struct{ *pgserver.Server }

func postgresSettings(t *testing.T) []string {
	return []string{
		fmt.Sprintf("shared_buffers=%dMB", memoryMiB(t)), fmt.Sprintf("max_connections=%d", 2*(*singleClients+*lookupClients)+20),
		"max_wal_size=20GB", "checkpoint_timeout=30min", "wal_buffers=64MB", "fsync=on", "synchronous_commit=on",
		"work_mem=256MB", "temp_buffers=256MB", "maintenance_work_mem=1GB", "random_page_cost=1.1", "jit=off",
		"log_min_messages=panic",
	}
}

// startPostgres gives a server that has the model's first rows, vacuumed and checkpointed.
func startPostgres(ctx context.Context, t *testing.T, m *model) *postgres {
	p := &postgres{pgserver.Start(t, postgresSettings(t)...)}
	phase("the load", func() {
		conn := p.connect(ctx, t)
		execute(ctx, t, conn, "CREATE TABLE rows ("+postgresColumns+") WITH (fillfactor = 90)")
		var body []byte
		buffer := make([]change, 100_000)
		for from := 0; from < len(m.versions); from += len(buffer) {
			body = appendCopy(body[:0], m.firstRows(buffer, from))
			_, err := conn.CopyFrom(ctx, bytes.NewReader(body), "COPY rows FROM STDIN (FORMAT binary)")
			require.NoError(t, err)
		}
		execute(ctx, t, conn, "ALTER TABLE rows ADD PRIMARY KEY (id)", "VACUUM (FREEZE, ANALYZE) rows", "CHECKPOINT")
	})
	return p
}

// connect gives a connection that breaks when ctx ends. Its calls need not watch ctx, which would slow each of them.
func (p *postgres) connect(ctx context.Context, t *testing.T) *pgconn.PgConn {
	conn, err := pgconn.Connect(ctx, "postgres://postgres@127.0.0.1:"+p.Port+"/postgres?sslmode=disable")
	require.NoError(t, err)
	socket := conn.Conn()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return conn
}

func execute(ctx context.Context, t *testing.T, conn *pgconn.PgConn, statements ...string) {
	for _, statement := range statements {
		require.NoError(t, conn.Exec(ctx, statement).Close(), statement)
	}
}
