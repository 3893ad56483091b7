package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Lookup gives the row of each key as a JSON object, or nil. A key is its columns' values, in the key's order.
func (t *Table) Lookup(ctx context.Context, keys ...[]any) ([]json.RawMessage, error) {
	rows, err := lookUp[json.RawMessage](ctx, t, keys, map[string]any{})
	for i := range rows {
		rows[i] = unlessNull(rows[i])
	}
	return rows, err
}

// LookupPrefixes gives the rows whose keys start with each of some prefixes, in the order of their keys.
func (t *Table) LookupPrefixes(ctx context.Context, prefixes ...[]any) ([][]json.RawMessage, error) {
	return lookUp[[]json.RawMessage](ctx, t, prefixes, map[string]any{"prefix": true})
}

// LookupIndex gives the rows that have each of some values in an indexed column, in the order of their keys.
func (t *Table) LookupIndex(ctx context.Context, column string, values ...any) ([][]json.RawMessage, error) {
	return lookUp[[]json.RawMessage](ctx, t, values, map[string]any{"index": column})
}

func lookUp[Found, Key any](ctx context.Context, t *Table, keys []Key, lookup map[string]any) ([]Found, error) {
	lookup["keys"] = append([]Key{}, keys...)
	body, err := json.Marshal(lookup)
	if err != nil {
		return nil, err
	}
	found, err := ask[struct{ Rows []Found }](ctx, t, request{method: http.MethodPost, path: "/lookup", body: body})
	if err == nil && len(found.Rows) != len(keys) {
		return nil, fmt.Errorf("the server gave %d answers for %d keys", len(found.Rows), len(keys))
	}
	return found.Rows, err
}

func unlessNull(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}

// Get unmarshals the row with a key into row, and reports whether there is one.
func (t *Table) Get(ctx context.Context, row any, key ...any) (found bool, _ error) {
	rows, err := t.Lookup(ctx, key)
	if err != nil || rows[0] == nil {
		return false, err
	}
	return true, json.Unmarshal(rows[0], row)
}
