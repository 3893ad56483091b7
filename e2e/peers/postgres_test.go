package peers

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// A postgres is a PostgreSQL server with one table.
type postgres struct {
	server *exec.Cmd
	port   int
}

func postgresSettings(t *testing.T) []string {
	return []string{
		fmt.Sprintf("shared_buffers=%dMB", memoryMiB(t)), fmt.Sprintf("max_connections=%d", *singleClients+100),
		"max_wal_size=20GB", "checkpoint_timeout=30min", "wal_buffers=64MB", "fsync=on", "synchronous_commit=on",
		"work_mem=256MB", "temp_buffers=256MB", "maintenance_work_mem=1GB", "random_page_cost=1.1", "jit=off",
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "log_min_messages=fatal",
	}
}

// startPostgres gives a server that has the model's first rows, vacuumed and checkpointed.
func startPostgres(ctx context.Context, t *testing.T, m *model) *postgres {
	p := launchPostgres(ctx, t)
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

func launchPostgres(ctx context.Context, t *testing.T) *postgres {
	data, err := os.MkdirTemp("", "postgres-") // t.TempDir is closed to other users
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(data)) })
	var as syscall.SysProcAttr
	if os.Geteuid() == 0 { // which PostgreSQL refuses
		const nobody = 65534
		as.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(t, os.Chown(data, nobody, nobody))
	}
	programs := cmp.Or(os.Getenv("FRAZIL_TEST_POSTGRES"), filepath.Join(installed, "postgresql", "bin"))
	initdb := exec.CommandContext(ctx, filepath.Join(programs, "initdb"), "-D", data, "-U", "peers", "-A", "trust", "--no-locale", "--no-sync")
	initdb.Dir, initdb.SysProcAttr, initdb.Stderr = data, &as, t.Output()
	require.NoError(t, initdb.Run())

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &postgres{port: listener.Addr().(*net.TCPAddr).Port}
	require.NoError(t, listener.Close())
	p.server = exec.Command(filepath.Join(programs, "postgres"), "-D", data, "-p", fmt.Sprint(p.port))
	for _, setting := range postgresSettings(t) {
		p.server.Args = append(p.server.Args, "--"+setting)
	}
	p.server.Dir, p.server.SysProcAttr, p.server.Stderr = data, &as, t.Output()
	require.NoError(t, p.server.Start())
	t.Cleanup(func() {
		_ = p.server.Process.Signal(syscall.SIGQUIT) // without a checkpoint
		_ = p.server.Wait()
	})
	require.Eventually(t, func() bool {
		conn, err := pgconn.Connect(ctx, p.url())
		return err == nil && conn.Close(ctx) == nil
	}, time.Minute, 100*time.Millisecond, "PostgreSQL's start")
	return p
}

func (p *postgres) Pid() int { return p.server.Process.Pid }

func (p *postgres) url() string {
	return fmt.Sprintf("postgres://peers@127.0.0.1:%d/postgres?sslmode=disable", p.port)
}

// connect gives a connection that breaks when ctx ends. Its calls need not watch ctx, which would slow each of them.
func (p *postgres) connect(ctx context.Context, t *testing.T) *pgconn.PgConn {
	conn, err := pgconn.Connect(ctx, p.url())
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
