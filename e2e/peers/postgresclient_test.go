package peers

import (
	"bytes"
	"context"
	"encoding/binary"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/bench"
)

const (
	postgresColumns = "id bigint, n1 bigint, n2 bigint, n3 bigint, n4 bigint, n5 bigint, n6 bigint, s1 text, s2 text, s3 text"
	onConflict      = ` ON CONFLICT (id) DO UPDATE SET n1 = excluded.n1, n2 = excluded.n2, n3 = excluded.n3, n4 = excluded.n4,
		n5 = excluded.n5, n6 = excluded.n6, s1 = excluded.s1, s2 = excluded.s2, s3 = excluded.s3`
)

var (
	allBinary = []int16{pgtype.BinaryFormatCode}
	unwatched = context.Background() // see connect
	network   = binary.BigEndian
)

// appendCopy appends rows in the binary format of COPY.
func appendCopy(dst []byte, changes []change) []byte {
	dst = append(dst, "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	for _, c := range changes {
		r := c.row()
		dst = network.AppendUint16(dst, uint16(len(r.Longs)+len(r.Texts)))
		for _, n := range r.Longs {
			dst = network.AppendUint64(network.AppendUint32(dst, 8), uint64(n))
		}
		for i := range r.Texts {
			dst = append(network.AppendUint32(dst, uint32(len(r.Texts[i]))), r.Texts[i][:]...)
		}
	}
	return append(dst, 0xff, 0xff)
}

// batchWriter gives a client that commits rows with distinct keys.
func (p *postgres) batchWriter(ctx context.Context, t *testing.T) func([]change) error {
	conn := p.connect(ctx, t)
	execute(ctx, t, conn, "CREATE TEMPORARY TABLE batch ("+postgresColumns+") ON COMMIT DELETE ROWS")
	var body []byte
	return func(changes []change) error {
		body = appendCopy(body[:0], changes)
		if _, err := conn.CopyFrom(unwatched, bytes.NewReader(body), "BEGIN; COPY batch FROM STDIN (FORMAT binary)"); err != nil {
			return err
		}
		return conn.Exec(unwatched, "INSERT INTO rows SELECT * FROM batch ORDER BY id"+onConflict+"; COMMIT").Close()
	}
}

func prepare(ctx context.Context, t *testing.T, conn *pgconn.PgConn, name, statement string) {
	_, err := conn.Prepare(ctx, name, statement, nil)
	require.NoError(t, err)
}

func (p *postgres) rowWriter(ctx context.Context, t *testing.T) func(change) error {
	conn := p.connect(ctx, t)
	prepare(ctx, t, conn, "upsert", "INSERT INTO rows VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"+onConflict)
	var r bench.Row
	values := make([][]byte, len(r.Longs))
	for i := range r.Texts {
		values = append(values, r.Texts[i][:])
	}
	return func(c change) error {
		r = c.row()
		for i, n := range r.Longs {
			values[i] = network.AppendUint64(values[i][:0], uint64(n))
		}
		_, err := conn.ExecPrepared(unwatched, "upsert", values, allBinary, nil).Close()
		return err
	}
}

func (p *postgres) reader(ctx context.Context, t *testing.T) lookup {
	conn := p.connect(ctx, t)
	execute(ctx, t, conn, "SET plan_cache_mode = force_generic_plan")
	prepare(ctx, t, conn, "one", "SELECT * FROM rows WHERE id = $1")
	prepare(ctx, t, conn, "many", "SELECT * FROM rows WHERE id = ANY($1)")
	values := make([][]byte, 1)
	return func(wanted []change, verify bool) error {
		statement, value := "one", network.AppendUint64(values[0][:0], uint64(wanted[0].key))
		if len(wanted) > 1 {
			statement, value = "many", value[:0]
			// An array has its number of dimensions, a flag for nulls, its type, its length and its first index.
			for _, n := range [...]int{1, 0, pgtype.Int8OID, len(wanted), 1} {
				value = network.AppendUint32(value, uint32(n))
			}
			for _, c := range wanted {
				value = network.AppendUint64(network.AppendUint32(value, 8), uint64(c.key))
			}
		}
		values[0] = value
		answer := conn.ExecPrepared(unwatched, statement, values, allBinary, allBinary)
		if !verify {
			_, err := answer.Close()
			return err
		}
		found, err := digestAnswer(answer)
		if err != nil {
			return err
		}
		return found.compare(digestOf(wanted))
	}
}

func digestAnswer(answer *pgconn.ResultReader) (found digest, _ error) {
	for answer.NextRow() {
		var r bench.Row
		for i, value := range answer.Values() {
			if i < len(r.Longs) {
				r.Longs[i] = int64(network.Uint64(value))
			} else {
				copy(r.Texts[i-len(r.Longs)][:], value)
			}
		}
		found.add(&r)
	}
	_, err := answer.Close()
	return found, err
}

// finish leaves the checkpoint for later, as PostgreSQL would.
func (p *postgres) finish(context.Context) error { return nil }

func (p *postgres) digest(ctx context.Context, t *testing.T) digest {
	found, err := digestAnswer(p.connect(ctx, t).ExecParams(ctx, "SELECT * FROM rows", nil, nil, nil, allBinary))
	require.NoError(t, err)
	return found
}
