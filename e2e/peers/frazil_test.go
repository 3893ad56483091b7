package peers

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/e2e/internal/binary"
	"github.com/frazildb/frazil/internal/bench"
	"github.com/frazildb/frazil/internal/testkit"
)

const (
	tableName = "peers.rows"
	tablePath = "/api/v1/tables/" + tableName
)

// A frazil is a server with one table.
type frazil struct {
	*binary.Server
	client    *client.Client
	table     *client.Table
	throttled atomic.Int64 // answers with 429
}

// startFrazil gives a server that has the model's first rows, and nothing left to do.
func startFrazil(ctx context.Context, t *testing.T, m *model) *frazil {
	f := &frazil{Server: frazilBinary.Serve(t, append(strings.Fields(*serveFlags), "--memory", *memory)...)}
	var err error
	f.client, err = client.New(f.URL)
	require.NoError(t, err)
	t.Cleanup(f.client.Close)
	_, err = f.client.CreateTable(ctx, api.TableDefinition{
		Name: tableName, Columns: bench.Columns(), PrimaryKey: []string{"id"}, FormatVersion: *formatVersion,
	})
	require.NoError(t, err)
	f.table = f.client.Table(tableName)

	phase("the load", func() {
		var taken atomic.Int64
		_, err := drive(ctx, *patience, forEach(*clients, func(int) step {
			write, buffer := f.batchWriter(ctx, t, client.Arrow, *frazilBatch), make([]change, *frazilBatch)
			return func() (int, error) {
				rows := m.firstRows(buffer, int(taken.Add(int64(len(buffer))))-len(buffer))
				if len(rows) == 0 {
					return 0, nil
				}
				_, err := write(rows)
				return len(rows), err
			}
		}))
		require.NoError(t, err)
		_, err = f.table.Flush(ctx)
		require.NoError(t, err)
	})
	f.settle(ctx, t, 0)
	f.throttled.Store(0)
	return f
}

// batchWriter gives a client that sends up to size rows at a time, each time with an idempotency key.
func (f *frazil) batchWriter(ctx context.Context, t *testing.T, format client.Format, size int) func([]change) (answer []byte, _ error) {
	w, batch := f.dial(ctx, t), bench.NewBatch(size)
	var body bytes.Buffer
	return func(changes []change) ([]byte, error) {
		body.Reset()
		if format == client.JSON {
			for _, c := range changes {
				r := c.row()
				body.Write(append(r.AppendJSON(body.AvailableBuffer()), '\n'))
			}
		} else if err := writeArrow(&body, batch, changes); err != nil {
			return nil, err
		}
		return w.call(http.MethodPost, "/rows", fmt.Sprintf("Content-Type: %s\r\nIdempotency-Key: %s\r\n", format, rand.Text()), body.Bytes())
	}
}

func writeArrow(w io.Writer, batch *bench.Batch, changes []change) error {
	for _, c := range changes {
		batch.Add(c.row())
	}
	return batch.WriteArrow(w)
}

func (d *digest) addArrow(stream io.Reader) error {
	batches, err := ipc.NewReader(stream)
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
		bench.EachRow(batches.RecordBatch(), d.add)
	}
	return batches.Err()
}

func (f *frazil) rowWriter(ctx context.Context, t *testing.T) func(change) error {
	w := f.dial(ctx, t)
	var body []byte
	return func(c change) error {
		r := c.row()
		body = r.AppendJSON(body[:0])
		_, err := w.call(http.MethodPost, "/rows", "Content-Type: "+string(client.JSON)+"\r\n", body)
		return err
	}
}

func (f *frazil) reader(ctx context.Context, t *testing.T) lookup {
	w := f.dial(ctx, t)
	var text []byte
	return func(wanted []change, verify bool) error {
		if len(wanted) == 1 {
			answer, err := w.call(http.MethodGet, "/row?key="+strconv.FormatInt(wanted[0].key, 10), "", nil)
			if err != nil || !verify {
				return err
			}
			r := wanted[0].row()
			if text = r.AppendJSON(text[:0]); !bytes.Equal(bytes.TrimSpace(answer), text) {
				err = fmt.Errorf("found %s, and not %s", answer, text)
			}
			return err
		}
		text = append(text[:0], `{"keys":[`...)
		for _, c := range wanted {
			text = append(strconv.AppendInt(text, c.key, 10), ',')
		}
		text = append(text[:len(text)-1], "]}"...)
		answer, err := w.call(http.MethodPost, "/lookup", "Content-Type: "+string(client.JSON)+"\r\nAccept: "+string(client.Arrow)+"\r\n", text)
		if err != nil || !verify {
			return err
		}
		var found digest
		if err := found.addArrow(bytes.NewReader(answer)); err != nil {
			return err
		}
		return found.compare(digestOf(wanted))
	}
}

func (f *frazil) finish(ctx context.Context) error {
	_, err := f.table.Flush(ctx)
	return err
}

// settle waits at least so long, and until the server stays idle, and gives the time for which it worked.
func (f *frazil) settle(ctx context.Context, t *testing.T, least time.Duration) (worked time.Duration) {
	began := time.Now()
	const tick, longestRest = 250 * time.Millisecond, 10 * time.Second // of compaction, which must not pass for its end
	for used, idle := cpuOfTree(t, f.Pid()), time.Duration(0); idle < min(longestRest, *duration) || time.Since(began) < min(least, *duration); {
		require.NoError(t, pause(ctx, tick))
		before := used
		if used = cpuOfTree(t, f.Pid()); used-before < tick/10 {
			idle += tick
		} else {
			idle, worked = 0, worked+tick
		}
	}
	return worked
}

// digest reads the lake with iceberg-go.
func (f *frazil) digest(ctx context.Context, t *testing.T) (found digest) {
	testkit.Do(t, http.MethodPost, f.URL+tablePath+"/pause", "").Want(t, http.StatusOK) // so that the snapshot stays
	_, batches, err := testkit.LoadLake(t, f.URL, tableName).Scan().ToArrowRecords(ctx)
	require.NoError(t, err)
	for batch, err := range batches {
		require.NoError(t, err)
		bench.EachRow(batch, found.add)
		batch.Release()
	}
	return found
}
