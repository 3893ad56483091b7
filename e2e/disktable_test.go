package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/e2e/internal/binary"
)

// A diskTable is a killTable with a JSON feed, and with a second client that shows refusals in place of retrying.
type diskTable struct {
	killTable
	hasty    *client.Table
	requests int
}

func newDiskTable(t *testing.T, server *binary.Server, d api.TableDefinition, commitInterval string) *diskTable {
	patient, err := client.New(server.URL, client.WithRetryFor(giveUp))
	require.NoError(t, err)
	t.Cleanup(patient.Close)
	hasty, err := client.New(server.URL, client.WithRetryFor(0))
	require.NoError(t, err)
	t.Cleanup(hasty.Close)
	for _, name := range []string{"id", "zone", "v"} {
		d.Columns = append(d.Columns, api.Column{Name: name, Type: api.Primitive("long")})
	}
	d.Columns, d.Buckets = append(d.Columns, api.Column{Name: "pad", Type: api.Primitive("string")}), 2
	d.Properties = map[string]string{"frazil.commit-interval": commitInterval, "frazil.files.grace": "1s", "frazil.changelog.json": "true"}
	_, err = patient.CreateTable(t.Context(), d)
	require.NoError(t, err)
	return &diskTable{hasty: hasty.Table(d.Name), killTable: killTable{
		Table: patient.Table(d.Name), name: d.Name, keyed: d.Merge == "", random: rand.New(rand.NewPCG(*seed, uint64(len(d.Name)))),
		rows: map[int]int{}, history: map[int][]int{},
	}}
}

// next makes a request that must be sent until it is acknowledged.
func (d *diskTable) next() (body []byte, key string) {
	body, _ = d.request()
	d.requests++
	// A small append could fit in the last page of its file, and so succeed on a full disk.
	body = bytes.ReplaceAll(body, []byte(`"pad":""`), fmt.Appendf(nil, `"pad":%q`, strings.Repeat("x", 2000)))
	return body, fmt.Sprint(d.requests)
}

func send(ctx context.Context, through *client.Table, body []byte, key string) error {
	_, err := through.Write(ctx, client.JSON, body, client.WriteOptions{IdempotencyKey: key})
	return err
}

func (d *diskTable) put(t *testing.T, requests int) {
	for range requests {
		body, key := d.next()
		require.NoError(t, send(t.Context(), d.Table, body, key))
	}
}

// lastID is the id of the row that tells a table's readers to stop.
const lastID = -1

func (d *diskTable) end(t *testing.T) {
	d.rows[lastID], d.history[lastID] = 1, []int{1}
	_, err := d.Upsert(t.Context(), killRow{ID: lastID, V: 1})
	require.NoError(t, err)
}

// note adds an event to a history such as a killTable's.
func note(history map[int][]int, e api.Event) error {
	var before, after *killRow
	if err := errors.Join(unmarshalIfAny(e.Before, &before), unmarshalIfAny(e.After, &after)); err != nil {
		return err
	}
	switch {
	case after != nil:
		history[after.ID] = append(history[after.ID], after.V)
	case before != nil:
		history[before.ID] = append(history[before.ID], 0)
	default:
		return fmt.Errorf("an event %q has no row", e.Op)
	}
	return nil
}

func unmarshalIfAny(text json.RawMessage, into any) error {
	if text == nil {
		return nil
	}
	return json.Unmarshal(text, into)
}

// follow follows the table from now until its end, and gives a function that waits for what was seen.
func (d *diskTable) follow(t *testing.T) (seen func() map[int][]int) {
	ctx, cancel := context.WithCancel(t.Context())
	history, ended := map[int][]int{}, make(chan error, 1)
	go func() {
		for e, err := range d.Changes(ctx, client.ChangeOptions{Follow: true}) {
			if err == nil {
				err = note(history, e)
			}
			if err != nil || history[lastID] != nil {
				ended <- err
				return
			}
		}
		ended <- errors.New("the follower stopped early")
	}()
	return func() map[int][]int {
		defer time.AfterFunc(giveUp, cancel).Stop()
		require.NoError(t, <-ended)
		return history
	}
}

// feed reads the JSON feed up to the table's end, as an outside client.
func (d *diskTable) feed(t *testing.T, server *binary.Server) map[int][]int {
	ctx, cancel := context.WithTimeout(t.Context(), giveUp)
	defer cancel()
	described, err := d.Describe(ctx)
	require.NoError(t, err)
	conn, err := nats.Connect(server.NATSURL, nats.RetryOnFailedConnect(true), nats.ReconnectWait(100*time.Millisecond))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	// A feed that lost its tail republishes it, so it is read only once it has reached the end.
	var stream jetstream.Stream
	var last *jetstream.RawStreamMsg
	for ending := fmt.Sprintf(`"id":%d,`, lastID); last == nil || !strings.Contains(string(last.Data), ending); time.Sleep(20 * time.Millisecond) {
		require.NoError(t, ctx.Err(), "the feed of %s does not reach its end: %v", d.name, err)
		attempt, done := context.WithTimeout(ctx, 5*time.Second)
		if stream, err = js.Stream(attempt, described.Changelog.JSONStream); err == nil {
			last, err = stream.GetLastMsgForSubject(attempt, described.Changelog.JSONSubject)
		}
		done()
	}
	history := map[int][]int{}
	for sequence := uint64(1); sequence <= last.Sequence; sequence++ {
		msg, err := stream.GetMsg(ctx, sequence)
		require.NoError(t, err)
		var e api.Event
		require.NoError(t, json.Unmarshal(msg.Data, &e))
		require.NoError(t, note(history, e))
	}
	return history
}
