package restapi

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/events"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/internal/table"
)

// heartbeat is how long a followed changelog stays silent, give or take the reader's own pause.
const heartbeat = 3 * time.Second

func (s *service) changes(w http.ResponseWriter, r *http.Request, t *table.Table) error {
	options, err := changeOptions(r)
	if err != nil {
		return err
	}
	var columns []string
	if list := r.URL.Query().Get("columns"); list != "" {
		if columns, err = definition.SplitNames(list); err != nil {
			return fault.Invalid.New("columns must be names between commas: %w", err)
		}
	}
	changes, err := t.Changes(r.Context(), r.URL.Query().Get("from"), columns, options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	go s.whileAllowed(ctx, cancel, r, t)
	out := newStream(w, r)
	defer context.AfterFunc(s.draining, func() {
		cancel(fault.Unavailable.New("the server is stopping: resume from the last cursor"))
	})()
	out.header.Set("Frazil-Cursor", changes.From.String())
	if wantsArrow(r) {
		sink := newArrowEvents(out, changes.Type)
		return out.finish(sink.end(changes.Read(ctx, visitOf(r).Name, sink)))
	}
	sink := newJSONEvents(out)
	return out.finish(sink.end(changes.Read(ctx, visitOf(r).Name, sink)))
}

func changeOptions(r *http.Request) (options events.Options, err error) {
	if list := r.URL.Query().Get("buckets"); list != "" {
		for text := range strings.SplitSeq(list, ",") {
			bucket, err := strconv.Atoi(text)
			if err != nil {
				return options, fault.Invalid.New("buckets must be numbers between commas, not %q", list)
			}
			options.Buckets = append(options.Buckets, bucket)
		}
	}
	if options.Net, err = boolParameter(r, "net"); err == nil {
		options.Follow, err = boolParameter(r, "follow")
	}
	return options, err
}

// jsonEvents writes api.Event's form, a line each.
type jsonEvents struct {
	out *stream
}

func newJSONEvents(out *stream) *jsonEvents {
	out.header.Set("Content-Type", ndjson)
	return &jsonEvents{out: out}
}

func (j *jsonEvents) Event(e *events.Event) error {
	op := api.OpUpdate
	if e.Before == nil {
		op = api.OpInsert
	} else if e.After == nil {
		op = api.OpDelete
	}
	line := append(append(j.out.buffer, `{"op":"`...), op...)
	line = j.out.json.append(append(line, `","before":`...), e.Type, e.Before)
	line = j.out.json.append(append(line, `,"after":`...), e.Type, e.After)
	line = e.Cursor.AppendText(append(line, `,"cursor":"`...))
	line = append(e.Time.UTC().Truncate(time.Microsecond).AppendFormat(append(line, `","time":"`...), time.RFC3339Nano), '"')
	if e.Snapshot {
		line = append(line, `,"snapshot":true`...)
	}
	j.out.buffer = append(line, "}\n"...)
	return j.out.spill()
}

func (j *jsonEvents) Idle() error {
	if len(j.out.buffer) == 0 && !j.out.sent.IsZero() {
		if time.Since(j.out.sent) < heartbeat {
			return nil
		}
		j.out.buffer = append(j.out.buffer, '\n')
	}
	return j.out.flush()
}

// end gives a client that has had events the error as a last line.
func (j *jsonEvents) end(err error) error {
	if err != nil && !j.out.sent.IsZero() {
		if line, failed := json.Marshal(describeError(err)); failed == nil {
			j.out.buffer = append(append(j.out.buffer, line...), '\n')
			_ = j.out.flush() // the connection is about to be broken anyway
		}
	}
	return err
}

// arrowEvents writes the log's form, with a last column for the cursor. When the table's columns change, it ends
// the IPC stream, and starts another.
type arrowEvents struct {
	typ     *row.Type
	out     *stream
	schema  *arrow.Schema
	batches *ipc.Writer
	changes *row.Changes
	cursors *array.StringBuilder
}

func newArrowEvents(out *stream, t *row.Type) *arrowEvents {
	out.header.Set("Content-Type", string(codec.Arrow))
	changes := row.NewChanges(t)
	cursor := arrow.Field{Name: definition.CursorColumn, Type: arrow.BinaryTypes.String, Nullable: true}
	schema := arrow.NewSchema(append(changes.Batch().Schema().Fields(), cursor), nil)
	return &arrowEvents{
		typ: t, out: out, schema: schema, batches: ipc.NewWriter(out, ipc.WithSchema(schema)),
		changes: changes, cursors: array.NewStringBuilder(memory.DefaultAllocator),
	}
}

func (a *arrowEvents) Event(e *events.Event) error {
	if e.Type != a.typ && !e.Type.Iceberg.Equals(a.typ.Iceberg) {
		if err := a.end(nil); err != nil {
			return err
		}
		*a = *newArrowEvents(a.out, e.Type)
	}
	a.typ = e.Type
	switch {
	case e.Before == nil:
		a.changes.Append(row.Insert, e.After)
	case e.After == nil:
		a.changes.Append(row.Delete, e.Before)
	default:
		a.changes.Append(row.UpdateBefore, e.Before)
		a.cursors.AppendNull() // there is no place between the two halves
		a.changes.Append(row.UpdateAfter, e.After)
	}
	if a.cursors.Append(e.Cursor.String()); a.changes.Size() < batchBytes {
		return nil
	}
	return a.writeBatch()
}

func (a *arrowEvents) writeBatch() error {
	defer a.changes.Reset()
	columns := append(a.changes.Batch().Columns(), a.cursors.NewArray())
	return a.batches.Write(array.NewRecordBatch(a.schema, columns, int64(a.changes.Len())))
}

// Idle sends what it has. Its heartbeat is an empty batch.
func (a *arrowEvents) Idle() error {
	if a.changes.Len() > 0 || (len(a.out.buffer) == 0 && time.Since(a.out.sent) >= heartbeat) {
		if err := a.writeBatch(); err != nil {
			return err
		}
	}
	if len(a.out.buffer) == 0 {
		return nil
	}
	return a.out.flush()
}

func (a *arrowEvents) end(err error) error {
	if err == nil && a.changes.Len() > 0 {
		err = a.writeBatch()
	}
	if err != nil {
		return err
	}
	return a.batches.Close()
}
