package restapi

import (
	"context"
	"net/http"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/internal/table"
)

const maxLookupKeys = 100_000

func getRow(w http.ResponseWriter, r *http.Request, t *table.Table) error {
	schema, err := t.KeyedSchema(r.Context())
	if err != nil {
		return err
	}
	parts := r.URL.Query()["key"]
	values, err := codec.ParseKey(schema, parts)
	if err != nil {
		return err
	}
	return t.Lookup(r.Context(), []table.Key{table.NewKey(schema, values)}, func(found []byte) error {
		if found == nil {
			return fault.NotFound.New("%s has no row with the key %q", t.Name(), parts)
		}
		replyJSON(w, http.StatusOK, append(codec.NewEncoder(schema.Type).Append(nil, found), '\n'))
		return nil
	})
}

func (s *service) lookup(w http.ResponseWriter, r *http.Request, t *table.Table) error {
	schema, err := t.KeyedSchema(r.Context())
	if err != nil {
		return err
	}
	keys, err := s.readKeys(w, r, schema)
	if err != nil {
		return err
	}
	out := newStream(w)
	if wantsArrow(r) {
		return out.finish(lookupArrow(r.Context(), out, t, schema, keys))
	}
	return out.finish(lookupJSON(r.Context(), out, t, schema, keys))
}

func (s *service) readKeys(w http.ResponseWriter, r *http.Request, schema *row.Schema) (keys []table.Key, _ error) {
	options, err := s.rowOptions(r)
	if err != nil {
		return nil, err
	}
	options.MaxPiece = maxDocument
	body, err := openBody(w, r, maxDocument)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	err = codec.DecodeKeys(body, schema, options, func(values row.Values) error {
		if keys = append(keys, table.NewKey(schema, values)); len(keys) > maxLookupKeys {
			return fault.TooLarge.New("a lookup may have at most %d keys", maxLookupKeys)
		}
		return nil
	})
	return keys, err
}

func lookupJSON(ctx context.Context, out *stream, t *table.Table, schema *row.Schema, keys []table.Key) error {
	out.header.Set("Content-Type", string(codec.JSON))
	encoder, separator := codec.NewEncoder(schema.Type), ""
	out.buffer = append(out.buffer, `{"rows":[`...)
	err := t.Lookup(ctx, keys, func(found []byte) error {
		out.buffer, separator = encoder.Append(append(out.buffer, separator...), found), ","
		return out.spill()
	})
	out.buffer = append(out.buffer, "]}\n"...)
	return err
}

// lookupArrow answers with one row for each key. That of a missing key is null in every column, the key's too.
func lookupArrow(ctx context.Context, out *stream, t *table.Table, schema *row.Schema, keys []table.Key) error {
	out.header.Set("Content-Type", string(codec.Arrow))
	fields := schema.ArrowFields()
	for i := range fields {
		fields[i].Nullable = true
	}
	nullable, missing := arrow.NewSchema(fields, nil), schema.Join(nil, schema.NewValues())
	batches, rows := ipc.NewWriter(out, ipc.WithSchema(nullable)), row.NewBuilder(schema.Type)
	writeBatch := func() error {
		defer rows.Reset()
		return batches.Write(array.NewRecordBatch(nullable, rows.Arrays(), int64(rows.Len())))
	}
	err := t.Lookup(ctx, keys, func(found []byte) error {
		if found == nil {
			found = missing
		}
		if rows.Append(found); rows.Size() < batchBytes {
			return nil
		}
		return writeBatch()
	})
	if err == nil && rows.Len() > 0 {
		err = writeBatch()
	}
	if err != nil {
		return err
	}
	return batches.Close()
}
