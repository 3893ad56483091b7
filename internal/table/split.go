package table

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

// A splitter sorts a request's rows into a batch for each bucket, and leases their memory.
type splitter struct {
	schema         *row.Schema
	batches        []writer.Batch
	lease          *budget.Lease
	maxKey, maxRow int
	only           uint32 // picks the one bucket of a request to an append table

	rows     uint32
	unleased int64
	key      []byte
}

func (s *splitter) decode(ctx context.Context, decode codec.Decoder, body io.Reader, options codec.Options) error {
	options.Reserve = func(bytes int64) error { return s.lease.Grow(ctx, bytes) }
	err := decode(body, s.schema, options, func(w *row.Write) error {
		if err := s.add(w.Values, w.Action == row.Remove); err != nil || s.unleased < 256<<10 {
			return err
		}
		return s.settle(ctx)
	})
	if err != nil {
		return err
	}
	return s.settle(ctx)
}

func (s *splitter) settle(ctx context.Context) error {
	owed := s.unleased
	s.unleased = 0
	return s.lease.Grow(ctx, owed)
}

func (s *splitter) add(values row.Values, deleted bool) error {
	bucket := int(s.only % uint32(len(s.batches)))
	if s.schema.Keyed() {
		bucket, s.key = s.schema.BucketOf(values), s.schema.KeyOf(s.key[:0], values)
		if len(s.key) > s.maxKey {
			if err := s.checkKey(values); err != nil {
				return err
			}
		}
	}
	if deleted {
		values = nil
	}
	batch := &s.batches[bucket]
	before := batch.Size()
	if size := s.schema.Size(batch.Add(s.rows, s.key, s.schema.Type, values)); size > s.maxRow {
		return &fault.Input{
			Column: s.schema.Fields[largest(values)].Name,
			Cause:  fault.TooLarge.New("the row takes %d bytes, and the log allows %d, a third of the NATS payload limit", size, s.maxRow),
		}
	}
	if s.rows++; s.rows == math.MaxUint32 {
		return fault.TooLarge.New("a request may have at most %d rows", uint32(math.MaxUint32-1))
	}
	s.unleased += batch.Size() - before
	return nil
}

// checkKey measures a key as users do, without the bytes that its encoding adds.
func (s *splitter) checkKey(values row.Values) error {
	size, key := 0, make(row.Values, len(values))
	for _, i := range s.schema.Key {
		size, key[i] = size+len(values[i]), values[i]
	}
	if size <= s.maxKey {
		return nil
	}
	return &fault.Input{
		Column: s.schema.Fields[largest(key)].Name,
		Cause:  fmt.Errorf("the key takes %d bytes, and --max-key allows %d", size, s.maxKey),
	}
}

func largest(values row.Values) (index int) {
	for i, value := range values {
		if len(value) > len(values[index]) {
			index = i
		}
	}
	return index
}
