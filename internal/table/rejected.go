package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/merge"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

const (
	// A request's answer lists its first so many rejected rows. It keeps so many bytes of them, and of each row's text.
	listedRejections            = 1000
	keptRejections, keptRowText = 16 << 20, 16 << 10
)

// A RejectedError is the answer to a write of which some rows failed to merge. The others were applied.
type RejectedError struct{ Result api.WriteResult }

func (e *RejectedError) Error() string {
	message := fmt.Sprintf("%d of the rows could not be merged, and the other %d were applied", e.Result.RejectedRows, e.Result.Rows)
	if len(e.Result.Rejected) == 0 {
		return message
	}
	return message + "; the first: " + e.first().Error()
}

func (e *RejectedError) first() *fault.Input {
	first := e.Result.Rejected[0]
	return &fault.Input{Line: first.Line, Column: first.Column, Value: first.Value, Cause: fault.Unprocessable.New("%s", first.Reason)}
}

// Unwrap gives the error's kind, and the first row's place.
func (e *RejectedError) Unwrap() error {
	if len(e.Result.Rejected) == 0 {
		return fault.Unprocessable
	}
	return e.first()
}

// rejections gathers the rows of one request that are set aside.
type rejections struct {
	request string // the digest of its idempotency key, if it has one

	mu       sync.Mutex
	listed   []api.Rejection
	kept     int      // bytes
	skipped  int      // by the decoder
	messages [][]byte // of those
	failed   int      // to merge, in this attempt
}

// note lists a rejected row, and appends its line to a message.
func (r *rejections) note(message []byte, failure *fault.Input, text func() []byte) []byte {
	if r.kept > keptRejections {
		return message
	}
	rejection := api.Rejection{Line: failure.Line, Column: failure.Column, Value: failure.Value, Reason: fault.Shorten(failure.Cause.Error(), keptRowText)}
	if len(r.listed) < 2*listedRejections {
		r.listed = append(r.listed, rejection)
	}
	rejection.Row, rejection.Time, rejection.Request = fault.Shorten(string(text()), keptRowText), time.Now().UTC(), r.request
	line, _ := json.Marshal(rejection) // text and numbers always marshal
	r.kept += len(line)
	return append(append(message, line...), '\n')
}

// skip takes a row that the decoder passed over, and gives the memory that this costs.
func (r *rejections) skip(bad *fault.Input, text []byte) int64 {
	if len(r.messages) == 0 || len(r.messages[len(r.messages)-1]) >= writer.RejectedBytes {
		r.messages = append(r.messages, nil)
	}
	last, before := &r.messages[len(r.messages)-1], r.kept
	*last, r.skipped = r.note(*last, bad, func() []byte { return bytes.TrimRight(text, "\r\n") }), r.skipped+1
	return int64(r.kept - before)
}

// keepSkipped stores the rows that the decoder passed over.
func (r *rejections) keepSkipped(ctx context.Context, in journal.Side) (err error) {
	for ; len(r.messages) > 0 && len(r.messages[0]) > 0 && err == nil; r.messages = r.messages[1:] {
		_, err = in.Keep(ctx, r.messages[0])
	}
	return err
}

// ofMerge gives the writer.Request's Reject for rows of a schema.
func (r *rejections) ofMerge(schema *row.Schema) func([]byte, *merge.Write, *fault.Input) []byte {
	return func(message []byte, w *merge.Write, failure *fault.Input) []byte {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failed++
		return r.note(message, failure, func() []byte { return appendWrite(nil, schema, w) })
	}
}

// appendWrite appends a write as JSON that can be sent again.
func appendWrite(dst []byte, schema *row.Schema, w *merge.Write) []byte {
	all := schema.NewValues()
	schema.Split(w.Row, all)
	var fields []row.Field
	var values row.Values
	if w.Action == row.Retract {
		fields, values = append(fields, row.Field{Name: row.OpColumn, Type: row.TextType()}), append(values, []byte("retract"))
	}
	for i, f := range schema.Fields {
		if w.Names(i) {
			fields, values = append(fields, f), append(values, all[i])
		}
	}
	named := row.StructOf(fields)
	return codec.NewEncoder(named).Append(dst, named.Join(nil, values))
}

// report puts the rejections in an answer. unmerged counts those that failed to merge, in earlier attempts too.
func (r *rejections) report(ctx context.Context, t *Table, unmerged int, result *api.WriteResult) (err error) {
	if unmerged > r.failed {
		err = t.Rejected(ctx, func(earlier api.Rejection) error {
			if earlier.Request == r.request && len(r.listed) < 4*listedRejections {
				r.listed = append(r.listed, api.Rejection{Line: earlier.Line, Column: earlier.Column, Value: earlier.Value, Reason: earlier.Reason})
			}
			return nil
		})
	}
	slices.SortFunc(r.listed, func(a, b api.Rejection) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Reason, b.Reason), strings.Compare(a.Value, b.Value))
	})
	if unmerged > r.failed {
		r.listed = slices.Compact(r.listed)
	}
	result.Rows -= unmerged
	result.RejectedRows, result.Rejected = r.skipped+unmerged, r.listed[:min(len(r.listed), listedRejections)]
	return err
}

// Rejected visits the rows that have been set aside, oldest first.
func (t *Table) Rejected(ctx context.Context, visit func(api.Rejection) error) error {
	return t.registry.Journal.Rejected(t.record.UUID).Read(ctx, journal.Place{}, func(_ journal.Place, body []byte) error {
		for line := range bytes.Lines(body) {
			var rejection api.Rejection
			if err := json.Unmarshal(line, &rejection); err != nil {
				return fault.Damaged.New("a rejected row is unreadable: %w", err)
			}
			if err := visit(rejection); err != nil {
				return err
			}
		}
		return nil
	})
}
