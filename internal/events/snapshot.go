package events

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/internal/lake"
)

// startOfSnapshot is the place before the current snapshot's first row. head is a sequence that the log has reached.
func (s *Source) startOfSnapshot(ctx context.Context, head uint64) (Cursor, error) {
	table, err := s.Load(ctx)
	if err != nil {
		return Cursor{}, err
	}
	// The log is read from just before the first message that the snapshot lacks.
	var floors []uint64
	for bucket, state := range table.Log.Buckets {
		floors = append(floors, state.Offset)
		if next, err := s.Log.After(ctx, table.Log.Layout, bucket, state.Offset); err == nil {
			head = min(head, next.Sequence-1)
		} else if !errors.Is(err, io.EOF) {
			return Cursor{}, err
		}
	}
	c, err := s.cursorAt(ctx, head)
	c.Layout, c.Floors = uint64(table.Log.Layout), floors
	if snapshot := table.Metadata.CurrentSnapshot(); snapshot != nil {
		c.Snapshot = uint64(snapshot.SnapshotID)
	}
	return c, err
}

func (s *Source) snapshotOf(ctx context.Context, c Cursor) (*icetable.Snapshot, error) {
	table, err := s.Load(ctx)
	if err != nil {
		return nil, err
	}
	if snapshot := table.Metadata.SnapshotByID(int64(c.Snapshot)); snapshot != nil {
		return snapshot, nil
	}
	return nil, gone("the cursor lies within snapshot %d, which has expired", c.Snapshot)
}

func (s *Source) readSnapshot(ctx context.Context, from Cursor, options Options, sink Sink) error {
	snapshot, err := s.snapshotOf(ctx, from)
	if err != nil {
		return err
	}
	defer s.PinFiles(snapshot.ManifestList)()
	manifests, err := s.Lake.ReadManifests(ctx, snapshot)
	if err != nil {
		return err
	}
	deleted, err := s.Lake.ReadDeletes(ctx, manifests.Deletes())
	if err != nil {
		return err
	}
	event := Event{Type: s.Schema.Type, Cursor: from, Time: time.UnixMilli(snapshot.TimestampMs), Snapshot: true}
	for i, file := range manifests.Data() {
		if event.Cursor.File, event.Bucket = uint64(i), s.bucketOf(file); uint64(i) < from.File || !options.wants(event.Bucket) {
			continue
		}
		err := s.Lake.ReadData(ctx, file, deleted[file.Path], func(pos uint64, r []byte) error {
			if uint64(i) == from.File && pos < from.Position {
				return nil
			}
			event.After, event.Cursor.Position = r, pos+1
			return sink.Event(&event)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// bucketOf decides which reader gets a file. An append table's rows have no bucket, so any fixed choice serves.
func (s *Source) bucketOf(file *lake.File) int {
	if s.Schema.Keyed() {
		return s.Lake.BucketOf(file)
	}
	return int(crc32.ChecksumIEEE([]byte(file.Path)) % uint32(s.Schema.Buckets))
}
