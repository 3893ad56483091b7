package table

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/iceberg-go/table/dv"
	"github.com/zeebo/xxh3"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/changelog"
	"github.com/frazildb/frazil/internal/commit"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/writer"
)

// A digest sums hashes of rows, so that two sets of any size can be compared in any order.
type digest struct {
	rows   int64
	values uint64
}

func (d *digest) add(r []byte)    { d.rows, d.values = d.rows+1, d.values+xxh3.Hash(r) }
func (d *digest) remove(r []byte) { d.rows, d.values = d.rows-1, d.values-xxh3.Hash(r) }

// addAt adds the hash of a row, or of a cold one's key, together with its place.
func (d *digest) addAt(path string, pos, hash uint64) {
	var place [16]byte
	binary.LittleEndian.PutUint64(place[:], pos)
	binary.LittleEndian.PutUint64(place[8:], hash)
	d.rows, d.values = d.rows+1, d.values+xxh3.HashSeed(place[:], xxh3.HashString(path))
}

// hotDigest is the digest of the hot tier's places, and which of them it has only the key for.
type hotDigest struct {
	digest
	cold map[string]*lake.Positions
}

func (h *hotDigest) addScanned(s writer.Scanned) {
	if h.addAt(s.Path, s.Pos, s.Hash); !s.Cold {
		return
	}
	if h.cold[s.Path] == nil {
		h.cold[s.Path] = dv.NewRoaringPositionBitmap()
	}
	h.cold[s.Path].Set(s.Pos)
}

// Check compares the lake with the hot tier and with the log replayed, all as of one commit. Writes wait while the
// hot tier is read. As the hot tier has one row for a key, a lake that equals it has too.
func (t *Table) Check(ctx context.Context) (api.Check, error) {
	var hot hotDigest
	var at *commit.Status
	var r *run
	release := func() {}
	defer func() { release() }()
	err := t.use(ctx, func(current *run) error {
		r, hot = current, hotDigest{cold: make(map[string]*lake.Positions)}
		ctx, done := r.bound(ctx)
		defer done()
		if err := r.indexed(ctx); err != nil {
			return err
		}
		r.barrier.Lock()
		defer r.barrier.Unlock()
		var unread error
		err := r.committer.FlushThen(r.ctx, func(status *commit.Status) {
			at, release = status, r.pin(status.Table)
			for _, w := range r.writers {
				unread = cmp.Or(unread, w.Scan(hot.addScanned))
			}
		})
		return cmp.Or(errCommit(err), unread)
	})
	if err != nil {
		return api.Check{}, err
	}
	result := api.Check{Problems: []string{}}
	problem := func(format string, args ...any) {
		result.Problems = append(result.Problems, fmt.Sprintf(format, args...))
	}

	inLake, placed, err := r.digestLake(ctx, at.Table, hot.cold)
	if result.LakeRows = inLake.rows; err != nil {
		problem("the lake cannot be read: %v", err)
		return result, ctx.Err()
	}
	if counted := contents(lake.TallyOf(at.Table.Metadata.CurrentSnapshot())).Rows; counted != inLake.rows {
		problem("the snapshot's summary counts %d rows, and its files hold %d", counted, inLake.rows)
	}
	if r.schema.Keyed() {
		if result.HotRows = &hot.rows; hot.digest != placed {
			problem("the hot tier's %d rows differ from the lake's %d", hot.rows, inLake.rows)
		}
	}
	switch inLog, whole, err := r.digestLog(ctx, at.Table.Log); {
	case errors.Is(err, errOvertaken):
	case err != nil:
		problem("the log cannot be read: %v", err)
	case whole && (r.schema.Keyed() || !commit.HasExpired(at.Table.Metadata.CurrentSnapshot())):
		if result.LogRows = &inLog.rows; inLog != inLake {
			problem("the log's %d rows differ from the lake's %d", inLog.rows, inLake.rows)
		}
	}
	result.OK = len(result.Problems) == 0
	return result, ctx.Err()
}

// digestLake reads a snapshot from the warehouse, trusting nothing that is in memory.
func (r *run) digestLake(ctx context.Context, table *catalog.Table, cold map[string]*lake.Positions) (d, placed digest, _ error) {
	manifests, err := r.lake.ReadManifests(ctx, table.Metadata.CurrentSnapshot())
	if err != nil {
		return d, placed, err
	}
	deleted, err := r.lake.ReadDeletes(ctx, manifests.Deletes())
	if err != nil {
		return d, placed, err
	}
	values, key := r.schema.NewValues(), []byte(nil)
	for _, file := range manifests.Data() {
		path, keysOnly := file.Path, cold[file.Path]
		err := r.lake.ReadData(ctx, file, deleted[path], func(pos uint64, image []byte) error {
			if d.add(image); keysOnly != nil && keysOnly.Contains(pos) {
				r.schema.Split(image, values)
				key = r.schema.KeyOf(key[:0], values)
				image = key
			}
			placed.addAt(path, pos, xxh3.Hash(image))
			return nil
		})
		if err != nil {
			return d, placed, err
		}
	}
	return d, placed, nil
}

var errOvertaken = errors.New("the log was trimmed while it was read")

// digestLog follows the log's chain up to the lake's offsets, adding each after-image and removing each before-image.
// The result means something only if the log is whole: if it starts from the empty table.
func (r *run) digestLog(ctx context.Context, log *catalog.Log) (d digest, whole bool, _ error) {
	defer r.holdLog(0)()
	state, err := r.log.State(ctx)
	if err != nil {
		return d, false, err
	}
	at := max(state.FirstSeq, 1) - 1
	end := slices.MaxFunc(log.Buckets, func(a, b catalog.Bucket) int { return int(a.Offset - b.Offset) }).Offset
	whole = at == 0
	reader := r.log.Read(0, changelog.All, at)
	defer reader.Close()
	for at < end {
		m, err := reader.Next(ctx)
		if errors.Is(err, io.EOF) {
			return d, false, fault.Damaged.New("it ends at message %d, and the lake holds it up to %d", at, end)
		} else if err != nil {
			if now, failed := r.log.State(ctx); failed == nil && now.FirstSeq > at+1 {
				err = errOvertaken
			}
			return d, false, err
		}
		at = m.Sequence
		err = r.schema.ReadChanges(m.Body, func(op row.Op, image []byte) error {
			if op == row.Insert || op == row.UpdateAfter {
				d.add(image)
			} else {
				d.remove(image)
			}
			return nil
		})
		if err != nil {
			return d, false, err
		}
	}
	return d, whole, nil
}
