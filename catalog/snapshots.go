package catalog

import (
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/internal/fault"
)

// maxClockLead is how far ahead a snapshot's time may be. Iceberg refuses later commits that are a minute behind it.
const maxClockLead = 50 * time.Second

// A sequence is what a table's next snapshot must follow.
type sequence struct {
	version                      int
	number, nextRowID, updatedMs int64
	known                        func(snapshot int64) bool
	replacing                    bool // the commit has removed main, as REPLACE TABLE does
}

// check refuses new snapshots that iceberg-go would accept, and that would leave the table unusable.
func (q sequence) check(updates icetable.Updates) error {
	added := make(map[int64]bool)
	for _, u := range updates {
		switch u.Action() {
		case icetable.UpdateUpgradeFormatVersion:
			q.version = contentOf(u).FormatVersion
		case icetable.UpdateRemoveSnapshotRef:
			q.replacing = q.replacing || contentOf(u).Ref == icetable.MainBranch
		case icetable.UpdateAddSnapshot:
			s := contentOf(u).Snapshot
			if err := q.checkSnapshot(s, added); err != nil {
				return err
			}
			if q.number, added[s.SnapshotID] = s.SequenceNumber, true; s.AddedRows != nil && q.version >= 3 {
				q.nextRowID += *s.AddedRows
			}
		}
	}
	return nil
}

func (q sequence) checkSnapshot(s *icetable.Snapshot, added map[int64]bool) error {
	switch {
	case s == nil:
		return fault.Invalid.New("add-snapshot has no snapshot")
	case s.SnapshotID == -1:
		return fault.Invalid.New("the snapshot id -1 stands for no snapshot")
	case s.ManifestList == "" && (q.version > 1 || s.ManifestLocations == nil):
		return fault.Invalid.New("snapshot %d has no manifest-list", s.SnapshotID)
	case q.version == 1 && s.SequenceNumber != 0:
		return fault.Invalid.New("snapshot %d has a sequence number, and format version 1 has none", s.SnapshotID)
	case q.version > 1 && !q.follows(s):
		return fault.Conflict.New("snapshot %d has the sequence number %d, and the table is at %d", s.SnapshotID, s.SequenceNumber, q.number)
	case s.FirstRowID != nil && *s.FirstRowID < q.nextRowID:
		return fault.Conflict.New("snapshot %d starts at row id %d, and the table is at %d", s.SnapshotID, *s.FirstRowID, q.nextRowID)
	case s.FirstRowID != nil && *s.FirstRowID > q.nextRowID:
		return fault.Invalid.New("snapshot %d starts at row id %d, past the table's next, %d", s.SnapshotID, *s.FirstRowID, q.nextRowID)
	case s.ParentSnapshotID != nil && !added[*s.ParentSnapshotID] && !q.known(*s.ParentSnapshotID):
		return fault.Invalid.New("snapshot %d has the unknown parent %d", s.SnapshotID, *s.ParentSnapshotID)
	case s.TimestampMs > max(time.Now().Add(maxClockLead).UnixMilli(), q.updatedMs):
		return fault.Invalid.New("snapshot %d is dated in the future: check the clocks", s.SnapshotID)
	}
	return nil
}

// follows reports whether a snapshot's sequence number is fresh. The last number will do for a table's replacement,
// which Java does not number again after a race, and which shares no file with the snapshot that has it.
func (q sequence) follows(s *icetable.Snapshot) bool {
	return s.SequenceNumber > q.number || (s.SequenceNumber == q.number && q.replacing && s.ParentSnapshotID == nil)
}
