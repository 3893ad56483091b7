// Package hottier maps each key to its row and row number: in memory first, then in Pebble.
//
// It is a cache of the log and the lake, so deleting it loses nothing. A bucket's writes gather in a generation in
// memory. When generations together outgrow their budget, the largest is frozen, sorted and ingested into Pebble as one
// atomic checkpoint. Nothing else writes to Pebble, so it needs no write-ahead log.
//
// This package serves the frazil binary, and makes no promise to other programs.
package hottier

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/budget"
)

// A Store is the hot tier of a process.
type Store struct {
	db      *pebble.DB
	options *pebble.Options
	staging string
	staged  atomic.Uint64

	limit int64
	used  atomic.Int64 // by generations that nobody has asked to write back

	damaged sync.Map // the prefixes of buckets whose entries Pebble could not read

	mu      sync.Mutex
	buckets map[*Bucket]struct{}
}

// Open opens the hot tier in dir. If Pebble cannot open what is there, it starts again from nothing.
func Open(dir string, shares budget.Shares, log *slog.Logger) (*Store, error) {
	s := &Store{staging: filepath.Join(dir, "staging"), limit: shares.Generations, buckets: make(map[*Bucket]struct{})}
	s.options = &pebble.Options{
		CacheSize:          shares.PebbleCache,
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             pebbleLogger{log.With("part", "pebble")},
		// The default ends the process, where one table's read should fail.
		EventListener: &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
			log.Error("a file of the hot tier is damaged", "path", info.Path)
		}},
	}
	s.options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	s.options.Experimental.DisableIngestAsFlushable = func() bool { return true } // so that an ingest is durable on return
	s.options.EnsureDefaults()
	path := filepath.Join(dir, "pebble")
	var err error
	if s.db, err = pebble.Open(path, s.options); err != nil {
		log.Warn("the hot tier cannot be opened, and will be rebuilt from the lake", "error", err)
		if err = os.RemoveAll(path); err == nil {
			s.db, err = pebble.Open(path, s.options)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the hot tier in %s: %w", dir, err)
	}
	if err := errors.Join(os.RemoveAll(s.staging), os.Mkdir(s.staging, 0o777)); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// Close closes Pebble. Every Bucket must be closed first.
func (s *Store) Close() error { return s.db.Close() }

// Drop removes all that a table has in Pebble.
func (s *Store) Drop(ctx context.Context, table uuid.UUID) error { return s.clear(ctx, table[:]) }

func (s *Store) clear(ctx context.Context, prefix []byte) error {
	return s.db.Excise(ctx, pebble.KeyRange{Start: prefix, End: endOf(prefix)}) // which drops files without reading them
}

// endOf is above every key with a table's or a bucket's prefix, whose next byte is never 0xff.
func endOf(prefix []byte) []byte { return append(slices.Clip(prefix), 0xff) }

func bucketPrefix(table uuid.UUID, layout, bucket int) []byte {
	return slices.Clip(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(table[:], uint32(layout)), uint32(bucket)))
}

// ingest adds what fill writes, in key order, to Pebble atomically and durably.
func (s *Store) ingest(ctx context.Context, fill func(*sstable.Writer) error) error {
	path := filepath.Join(s.staging, fmt.Sprintf("%d.sst", s.staged.Add(1)))
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.options.MakeWriterOptions(0, s.db.TableFormat()))
	if err = errors.Join(fill(w), w.Close()); err == nil {
		err = s.db.Ingest(ctx, []string{path})
	}
	if err != nil {
		_ = os.Remove(path) // or else Open does
		return fmt.Errorf("write to the hot tier: %w", err)
	}
	return nil
}

// balance asks the largest generations to write back until the rest fit the budget.
func (s *Store) balance() {
	if s.used.Load() <= s.limit {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.used.Load() > s.limit {
		var largest *Bucket
		for b := range s.buckets {
			if largest == nil || b.charged.Load() > largest.charged.Load() {
				largest = b
			}
		}
		if largest == nil || largest.charged.Load() == 0 {
			return
		}
		largest.full.Store(true)
		largest.charge(0)
		largest.events.Full()
	}
}

type pebbleLogger struct{ log *slog.Logger }

func (pebbleLogger) Infof(string, ...any)                {}
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }
func (pebbleLogger) Fatalf(format string, args ...any)   { panic(fmt.Sprintf(format, args...)) }
