package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/e2e/internal/binary"
	"github.com/frazildb/frazil/internal/testkit"
)

const (
	diskBytes = 256 << 20
	// giveUp turns a hang into a failure. No step comes near it.
	giveUp = time.Minute
)

func TestDiskReserveRefusesWrites(t *testing.T) {
	t.Parallel()
	disk := binary.NewDisk(t, diskBytes)
	server := frazil.ServeOn(disk)
	table := newDiskTable(t, server, api.TableDefinition{Name: "disk.t", PrimaryKey: []string{"id"}}, "1h")
	table.put(t, 5)

	disk.Fill(diskBytes / 16)
	require.NoError(t, notFull(send(t.Context(), table.hasty, []byte(`{"id": -1}`), "refused")))
	attention := func() string { return testkit.Do(t, "GET", server.URL+"/api/v1/status", "").Want(t, 200).Body }
	require.Contains(t, attention(), api.AttentionDiskFull)
	require.Contains(t, attention(), api.AttentionWritesRefused)
	_, err := table.hasty.Flush(t.Context())
	require.NoError(t, err, "commits may use the reserve")
	for id, v := range table.rows {
		var found killRow
		_, err := table.hasty.Get(t.Context(), &found, id)
		require.NoError(t, err)
		require.Equal(t, v, found.V)
	}

	disk.Free()
	table.put(t, 5)
	table.verify(t, server.URL)
	require.NotContains(t, attention(), api.AttentionDiskFull)
	require.NotContains(t, server.Output(), "no space left")
}

func TestDiskFilledUnderLoadHeals(t *testing.T) {
	t.Parallel()
	disk := binary.NewDisk(t, diskBytes)
	server := frazil.ServeOn(disk)
	var tables []*diskTable
	for _, d := range []api.TableDefinition{
		{Name: "disk.v2", PrimaryKey: []string{"id"}, PartitionBy: []string{"zone"}},
		{Name: "disk.v3", PrimaryKey: []string{"id"}, FormatVersion: 3},
		{Name: "disk.appended", Merge: "append"},
		{Name: "disk.idle", PrimaryKey: []string{"id"}},
	} {
		tables = append(tables, newDiskTable(t, server, d, "150ms"))
	}
	var followers []func() map[int][]int
	for _, table := range tables {
		table.put(t, 1)
		followers = append(followers, table.follow(t))
	}

	// Only an append that was admitted before the fill meets the full disk, and not every fill catches one.
	failedAppend := regexp.MustCompile(`FRAZIL_LOG_\w+\] Critical write error`)
	for fills := 0; fills < 2 || !failedAppend.MatchString(server.Output()); fills++ {
		require.Less(t, fills, 50, "the fills catch no append")
		fillUnderLoad(t, server, disk, tables[:3])
	}

	for _, table := range tables {
		table.put(t, 3)
		table.end(t)
	}
	for i, table := range tables {
		require.Equal(t, table.history, table.feed(t, server), "the feed of %s", table.name)
		require.Equal(t, table.history, followers[i](), "the follower of %s", table.name)
	}
	for _, table := range tables {
		table.verify(t, server.URL)
	}
	require.NoError(t, server.Stop())
}

// fillUnderLoad fills the disk while each table is written to, and frees it once each has been refused twice. It
// returns when the refused requests have gone through.
func fillUnderLoad(t *testing.T, server *binary.Server, disk *binary.Disk, tables []*diskTable) {
	ctx, cancel := context.WithTimeout(t.Context(), giveUp)
	defer cancel()
	clients, ctx := errgroup.WithContext(ctx)
	var filled atomic.Bool
	busy, refused, freed := make(chan struct{}, len(tables)), make(chan struct{}, len(tables)), make(chan struct{})
	await := func(c <-chan struct{}, times int) {
		for range times {
			select {
			case <-c:
			case <-ctx.Done():
			}
		}
	}
	for _, table := range tables {
		clients.Go(func() error {
			for sent := 0; ; sent++ {
				if sent == 3 {
					busy <- struct{}{}
				}
				body, key := table.next()
				err := send(ctx, table.hasty, body, key)
				if err != nil && filled.Load() {
					// The second attempt finds a table that the first may have stopped.
					if err := errors.Join(notFull(err), notFull(send(ctx, table.hasty, body, key))); err != nil {
						return err
					}
					refused <- struct{}{}
					await(freed, 1)
					return send(ctx, table.Table, body, key)
				}
				if err != nil { // the fill before this one is still healing
					if err := send(ctx, table.Table, body, key); err != nil {
						return err
					}
				}
			}
		})
	}
	await(busy, len(tables))
	time.Sleep(rand.N(3 * time.Millisecond))
	server.Frozen(func() {
		disk.Fill(0)
		filled.Store(true)
	})
	await(refused, len(tables))
	disk.Free()
	close(freed)
	require.NoError(t, clients.Wait())
}

// With the warehouse on another disk, a commit gets as far as the stream of progress, and DDL as far as the catalog.
func TestDiskFullUnderProgressAndCatalog(t *testing.T) {
	t.Parallel()
	disk, warehouse := binary.NewDisk(t, diskBytes), t.TempDir()
	server := frazil.ServeOn(disk, "--warehouse", warehouse)
	table := newDiskTable(t, server, api.TableDefinition{Name: "disk.t", Merge: "append"}, "1h")
	body, key := table.next()
	require.NoError(t, send(t.Context(), table.Table, body, key))
	table.put(t, 5)

	disk.Fill(0)
	ctx, cancel := context.WithTimeout(t.Context(), giveUp)
	defer cancel()
	_, err := table.hasty.Flush(ctx)
	require.NoError(t, notFull(err))
	server.Await(`FRAZIL_PROGRESS\] Critical write error`)
	// The catalog has spare pages, which a small record would fit in.
	large := strings.Repeat("x", 200_000)
	namespace := fmt.Sprintf(`{"namespace": ["n"], "properties": {"p": %q}}`, large)
	testkit.Do(t, http.MethodPost, server.URL+"/v1/namespaces", namespace).Refused(t, http.StatusServiceUnavailable, "the disk is full")
	testkit.Do(t, http.MethodGet, server.URL+"/v1/namespaces/n", "").Want(t, http.StatusNotFound)

	disk.Free()
	testkit.Do(t, http.MethodPost, server.URL+"/v1/namespaces", namespace).Want(t, http.StatusOK)
	table.put(t, 5)
	table.verify(t, server.URL)

	// Now only the stream of progress knows the first request.
	server.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(server.Data, "hot")))
	server.Restart()
	require.NoError(t, send(t.Context(), table.Table, body, key))
	table.verify(t, server.URL)
}

func TestDiskFullUnderWarehouse(t *testing.T) {
	t.Parallel()
	disk := binary.NewDisk(t, diskBytes/8)
	server := frazil.Serve(t, "--warehouse", disk.Dir+"/warehouse")
	table := newDiskTable(t, server, api.TableDefinition{Name: "disk.t", PrimaryKey: []string{"id"}}, "1h")

	disk.Fill(0)
	table.put(t, 5) // the log has room
	_, err := table.hasty.Flush(t.Context())
	require.NoError(t, notFull(err))
	another := `{"name": "disk.u", "primary_key": ["id"], "columns": [{"name": "id", "type": "long"}]}`
	testkit.Do(t, http.MethodPost, server.URL+"/api/v1/tables", another, "Content-Type", "application/json").
		Refused(t, http.StatusServiceUnavailable, "the disk is full")

	disk.Free()
	table.put(t, 5)
	table.verify(t, server.URL)
}

var fullDisk = regexp.MustCompile(`the disk of \S+ is (nearly )?full|no space left on device`)

// notFull complains unless an answer is a 503 that names the full disk.
func notFull(answer error) error {
	if refusal, ok := errors.AsType[*api.Error](answer); ok && refusal.Code == http.StatusServiceUnavailable && fullDisk.MatchString(refusal.Message) {
		return nil
	}
	return errors.Join(errors.New("the answer is not a 503 that names the full disk"), answer)
}
