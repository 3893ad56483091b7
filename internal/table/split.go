package table

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/merge"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

// A splitter sorts a request's rows into a batch for each bucket, and leases their memory.
type splitter struct {
	schema         *row.Schema
	engine         *merge.Engine
	partial        bool
	batches        []writer.Batch
	lease          *budget.Lease
	rejections     *rejections
	maxKey, maxRow int
	only           uint32 // picks the one bucket of a request to an append table

	rows     int
	skipped  uint32 // a digest of the skipped rows' ordinals
	unleased int64
	record   writer.Record // the latest, whose memory the next one takes
}

func (s *splitter) decode(ctx context.Context, w Write) error {
	options := w.Options
	options.Partial = s.partial || s.engine.Kind() == merge.Partial || s.engine.Kind() == merge.Aggregate
	options.Retracts = s.engine.Kind() == merge.Aggregate
	options.Reserve = func(bytes int64) error { return s.lease.Grow(ctx, bytes) }
	if w.SkipErrors {
		options.Skip = func(bad *fault.Input, text []byte) error {
			s.unleased += s.rejections.skip(bad, text)
			s.skipped = crc32.Update(s.skipped, crc32.IEEETable, binary.BigEndian.AppendUint32(nil, s.record.Ordinal+1))
			return s.next(ctx)
		}
	}
	err := w.Decode(w.Body, s.schema, options, func(written *row.Write) error {
		if err := s.add(written); err != nil {
			return err
		}
		s.rows++
		return s.next(ctx)
	})
	if err != nil {
		return err
	}
	return s.settle(ctx)
}

// next moves on from a row. A skipped one has its ordinal too.
func (s *splitter) next(ctx context.Context) error {
	if s.record.Ordinal++; s.record.Ordinal == math.MaxUint32 {
		return fault.TooLarge.New("a request may have at most %d rows", uint32(math.MaxUint32-1))
	}
	if s.unleased < 256<<10 {
		return nil
	}
	return s.settle(ctx)
}

func (s *splitter) settle(ctx context.Context) error {
	owed := s.unleased
	s.unleased = 0
	return s.lease.Grow(ctx, owed)
}

func (s *splitter) add(w *row.Write) error {
	if w.Then != nil {
		if _, _, err := s.check(w.Then); err != nil {
			return err
		}
	}
	bucket, values, err := s.check(w)
	switch {
	case err != nil:
	case w.Action == row.Truncate:
		for bucket := range s.batches {
			s.put(bucket, &s.record, nil)
		}
	default:
		s.put(bucket, &s.record, values)
	}
	return err
}

// check refuses a write, or fills in its record and gives its bucket and the values to keep.
func (s *splitter) check(w *row.Write) (bucket int, _ row.Values, _ error) {
	if err := s.engine.Check(w, s.partial); err != nil {
		return 0, nil, err
	}
	r, values := &s.record, w.Values
	r.Line, r.Action, r.Partial, r.Key, r.Absent = uint32(w.Line), w.Action, s.partial, r.Key[:0], r.Absent[:0]
	if w.Action == row.Truncate {
		return 0, nil, nil
	}
	bucket = int(s.only % uint32(len(s.batches)))
	if s.schema.Keyed() {
		bucket, r.Key = s.schema.BucketOf(values), s.schema.KeyOf(r.Key, values)
		if len(r.Key) > s.maxKey {
			if err := s.checkKey(values); err != nil {
				return 0, nil, err
			}
		}
	}
	switch {
	case w.Action == row.Remove && !s.engine.Versioned():
		values = nil
	case w.Action != row.Put || s.partial || !s.engine.Replaces():
		r.Absent = merge.AppendAbsent(r.Absent, w.Given)
	}
	if size := s.schema.SizeOver(values, s.maxRow); size > 0 {
		return 0, nil, &fault.Input{
			Column: s.schema.Fields[largest(values)].Name,
			Cause:  fault.TooLarge.New("the row takes %d bytes, and the log allows %d, a third of the NATS payload limit", size, s.maxRow),
		}
	}
	return bucket, values, nil
}

func (s *splitter) put(bucket int, r *writer.Record, values row.Values) {
	batch := &s.batches[bucket]
	before := batch.Size()
	batch.Add(r, s.schema.Type, values)
	s.unleased += batch.Size() - before
}

// adopt turns the rows into those of a later schema, as if they had come just before the change: they name no new column.
func (s *splitter) adopt(schema *row.Schema) {
	earlier, batches := s.schema, s.batches
	if s.schema = schema; schema.ID == earlier.ID {
		return
	}
	s.batches, s.unleased = make([]writer.Batch, len(batches)), 0
	converter, values, given := schema.From(earlier.ID), schema.NewValues(), make([]bool, len(schema.Fields))
	sources := make([]int, len(given))
	for i, f := range schema.Fields {
		sources[i] = earlier.IndexOf(f.ID)
	}
	for bucket := range batches {
		s.unleased -= batches[bucket].Size()
		for r := new(writer.Record); batches[bucket].Len() > 0; {
			if batches[bucket].Take(r); r.Row == nil {
				s.put(bucket, r, nil)
				continue
			}
			for i, source := range sources {
				given[i] = source >= 0 && r.Names(source)
			}
			r.Absent = merge.AppendAbsent(nil, given)
			schema.Split(converter.Convert(r.Row), values)
			s.put(bucket, r, values)
		}
	}
	s.lease.Overdraw(max(0, s.unleased))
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
