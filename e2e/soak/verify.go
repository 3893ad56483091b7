package soak

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/bench"
	"github.com/frazildb/frazil/internal/testkit"
)

// Lookups gives a Step that looks up random keys of a lane, and compares their rows with the model.
func (tb *Table) Lookups(lane Lane, rows int) Step {
	keys := make([]int, rows)
	return func(ctx context.Context) (int, error) {
		body := []byte(`{"keys":[`)
		for i := range keys {
			keys[i] = lane.random()
			body = append(strconv.AppendInt(body, int64(keys[i]), 10), ',')
		}
		answer, err := tb.lookup(ctx, append(body[:len(body)-1], "]}"...))
		if err != nil {
			return 0, fmt.Errorf("looking up in %s: %w", tb.Name, err)
		}
		batches, err := ipc.NewReader(bytes.NewReader(answer))
		if err != nil {
			return 0, err
		}
		defer batches.Release()
		found := 0
		for batches.Next() {
			for i := range int(batches.RecordBatch().NumRows()) {
				if err := tb.compare(keys[found], rowAt(batches.RecordBatch(), i)); err != nil {
					return 0, err
				}
				found++
			}
		}
		if batches.Err() == nil && found != rows {
			return 0, fmt.Errorf("%s gave %d rows for %d keys", tb.Name, found, rows)
		}
		return rows, batches.Err()
	}
}

// lookup goes around the client, whose JSON would cost more than the server's work, and whose growing pauses would
// blur the moment at which a recovering table first answers.
func (tb *Table) lookup(ctx context.Context, body []byte) ([]byte, error) {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, tb.url()+"/lookup", bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = http.Header{"Content-Type": {string(client.JSON)}, "Accept": {string(client.Arrow)}}
		request.Header["Idempotency-Key"] = nil // lets the transport replace a connection to a server that was killed
		response, err := tb.connection.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		switch status := response.StatusCode; {
		case status == http.StatusOK:
			return answer, err
		case status != http.StatusServiceUnavailable && status != http.StatusTooManyRequests, time.Since(began) > patience:
			return nil, fmt.Errorf("%s: %s", response.Status, answer)
		}
	}
}

// MustPassCheck requires the server's own comparison of the lake, the log and the hot tier to succeed.
func (tb *Table) MustPassCheck(t testing.TB) {
	t.Helper()
	check, err := tb.Check(t.Context())
	require.NoError(t, err, tb.Name)
	require.True(t, check.OK, "%s: %q", tb.Name, check.Problems)
	require.EqualValues(t, tb.Keys, check.LakeRows, tb.Name)
}

// MustMatchModel requires iceberg-go to read exactly the model's rows from a flushed table.
func (tb *Table) MustMatchModel(t testing.TB) {
	t.Helper()
	testkit.Do(t, http.MethodPost, tb.url()+"/pause", "").Want(t, http.StatusOK) // or upkeep could expire the snapshot under the reader
	_, batches, err := testkit.LoadLake(t, tb.connection.Server(), tb.Name).Scan().ToArrowRecords(t.Context())
	require.NoError(t, err)
	seen, found := make([]bool, tb.Keys), 0
	for batch, err := range batches {
		require.NoError(t, err)
		for i := range int(batch.NumRows()) {
			r := rowAt(batch, i)
			key := int(r.Longs[0])
			if key < 0 || key >= tb.Keys || seen[key] {
				t.Fatalf("the lake of %s has the key %d once too often", tb.Name, key)
			}
			if err := tb.compare(key, r); err != nil {
				t.Fatal(err)
			}
			seen[key], found = true, found+1
		}
		batch.Release()
	}
	require.Equal(t, tb.Keys, found, "rows in the lake of %s", tb.Name)
	testkit.Do(t, http.MethodPost, tb.url()+"/resume", "").Want(t, http.StatusOK)
}

func (tb *Table) url() string { return tb.connection.Server() + "/api/v1/tables/" + tb.Name }

func (tb *Table) compare(key int, got bench.Row) error {
	if want := tb.Row(key); got != want {
		return fmt.Errorf("%s has %d %q where version %d of key %d is %d %q", tb.Name, got.Longs, got.Texts, tb.versions[key], key, want.Longs, want.Texts)
	}
	return nil
}

func rowAt(batch arrow.RecordBatch, i int) (r bench.Row) {
	for c := range r.Longs {
		r.Longs[c] = batch.Column(c).(*array.Int64).Value(i)
	}
	for c := range r.Texts {
		copy(r.Texts[c][:], batch.Column(len(r.Longs)+c).(*array.String).Value(i))
	}
	return r
}
