package oracle

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/testkit"
)

// parse reads a row, which must have exactly the table's columns, or gives nil for none.
func (t *Table) parse(text json.RawMessage) (r record, _ error) {
	var named map[string]*int64
	if text == nil {
		return nil, nil
	} else if err := json.Unmarshal(text, &named); err != nil {
		return nil, err
	}
	r = record{}
	for i, c := range t.columns {
		value, present := named[c.name]
		if present == c.dropped {
			return nil, fmt.Errorf("%s: the column %s is wrong in %s", t.Name, c.name, text)
		} else if value != nil {
			r[i] = *value
		}
	}
	return r, nil
}

func keyOf(r record) key { return key{r[atGroup].(int64), r[atID].(int64)} }

// compare requires that rows are those that pass a test, in the order of their keys.
func (t *Table) compare(what string, rows []json.RawMessage, passes func(record) bool) error {
	var want, got []record
	for _, k := range slices.SortedFunc(maps.Keys(t.rows), func(a, b key) int { return slices.Compare(a[:], b[:]) }) {
		if passes(t.rows[k]) {
			want = append(want, t.rows[k])
		}
	}
	for _, text := range rows {
		r, err := t.parse(text)
		if err != nil {
			return err
		} else if r != nil {
			got = append(got, r)
		}
	}
	if !reflect.DeepEqual(want, got) {
		return fmt.Errorf("%s: %s gives\n%v, and not\n%v", t.Name, what, got, want)
	}
	return nil
}

// LookUp compares a random lookup by key, by prefix and by each index.
func (t *Table) LookUp(ctx context.Context) error {
	g, value := t.random.Int64N(5)-2, t.random.Int64N(3)
	var keys [][]any
	for id := range 30 {
		keys = append(keys, []any{g, id})
	}
	inGroup := func(r record) bool { return r[atGroup] == g }
	rows, err := t.Lookup(ctx, keys...)
	if err == nil {
		err = t.compare("a lookup", rows, inGroup)
	}
	var lists [][]json.RawMessage
	if err == nil {
		if lists, err = t.LookupPrefixes(ctx, []any{g}); err == nil {
			err = t.compare("a prefix", lists[0], inGroup)
		}
	}
	for i, c := range t.columns {
		if c.indexed && !c.dropped && err == nil {
			if lists, err = t.LookupIndex(ctx, c.name, value); err == nil {
				err = t.compare("the index on "+c.name, lists[0], func(r record) bool { return r[i] == value })
			}
		}
	}
	return err
}

// replay applies a changelog to nothing, and counts its events.
func (t *Table) replay(test testing.TB, options client.ChangeOptions) (rows map[key]record, events int) {
	rows = map[key]record{}
	for _, e := range testkit.Events(test, t.Table, options) {
		before, err := t.parse(e.Before)
		after, failed := t.parse(e.After)
		require.NoError(test, cmp.Or(err, failed))
		if events++; after == nil {
			require.Equal(test, rows[keyOf(before)], before)
			delete(rows, keyOf(before))
		} else {
			require.Equal(test, rows[keyOf(after)], before)
			rows[keyOf(after)] = after
		}
	}
	return rows, events
}

// Verify compares the changelog in each of its forms, and the lake as an outside reader finds it.
func (t *Table) Verify(test testing.TB, server string) {
	test.Helper()
	for range 5 {
		require.NoError(test, t.LookUp(test.Context()))
	}
	for options, wanted := range map[*client.ChangeOptions]int{{}: t.events, {Net: true}: len(t.rows), {From: client.Snapshot}: len(t.rows)} {
		rows, events := t.replay(test, *options)
		require.Equal(test, t.rows, rows, "%s: %+v", t.Name, options)
		require.Equal(test, wanted, events, "%s: %+v", t.Name, options)
	}
	check, err := t.Check(test.Context())
	require.NoError(test, err)
	require.Empty(test, check.Problems)
	inLake := map[key]record{}
	lake := testkit.Scan[json.RawMessage](test, testkit.LoadLake(test, server, t.Name))
	for _, text := range lake {
		r, err := t.parse(text)
		require.NoError(test, err)
		inLake[keyOf(r)] = r
	}
	require.Len(test, lake, len(t.rows))
	require.Equal(test, t.rows, inLake, "%s: the lake", t.Name)
}

// Events counts the changes that the table has had.
func (t *Table) Events() int { return t.events }
