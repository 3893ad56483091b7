package commit

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/lake"
)

// commit gives the catalog's change for the successor, from the table's metadata as it stands under the catalog's lock.
func (next *successor) commit(keep int) func(icetable.Metadata, *catalog.Log) catalog.Commit {
	return func(metadata icetable.Metadata, log *catalog.Log) catalog.Commit {
		s := next.snapshot
		if s == nil {
			return catalog.Commit{}
		}
		s.TimestampMs, s.Summary = timestamp(metadata), next.summary(metadata.CurrentSnapshot(), log)
		commit := catalog.Commit{
			Requirements: icetable.Requirements{icetable.AssertRefSnapshotID(icetable.MainBranch, s.ParentSnapshotID)},
			Updates: icetable.Updates{
				icetable.NewAddSnapshotUpdate(s),
				moveMain(metadata, s.SnapshotID),
			},
		}
		if old := expired(metadata, s.SequenceNumber-int64(keep)); len(old) > 0 {
			commit.Updates = append(commit.Updates, icetable.NewRemoveSnapshotsUpdate(old, false))
		}
		return commit
	}
}

// expired lists the snapshots up to a sequence number that no tag or other branch names.
func expired(metadata icetable.Metadata, through int64) (ids []int64) {
	named := make(map[int64]bool)
	for name, ref := range metadata.Refs() {
		named[ref.SnapshotID] = named[ref.SnapshotID] || name != icetable.MainBranch
	}
	for _, s := range metadata.Snapshots() {
		if s.SequenceNumber <= through && !named[s.SnapshotID] {
			ids = append(ids, s.SnapshotID)
		}
	}
	return ids
}

// moveMain keeps any retention that an engine has set on the branch.
func moveMain(metadata icetable.Metadata, to int64) icetable.Update {
	update := icetable.NewSetSnapshotRefUpdate(icetable.MainBranch, to, icetable.BranchRef, 0, 0, 0)
	for name, ref := range metadata.Refs() {
		if name == icetable.MainBranch {
			update.MaxRefAgeMs, update.MaxSnapshotAgeMs = *cmp.Or(ref.MaxRefAgeMs, new(int64)), *cmp.Or(ref.MaxSnapshotAgeMs, new(int64))
			update.MinSnapshotsToKeep = *cmp.Or(ref.MinSnapshotsToKeep, new(int))
		}
	}
	return update
}

// summary counts as Java does. The totals are exact, because Doris answers COUNT(*) from them.
func (next *successor) summary(parent *icetable.Snapshot, log *catalog.Log) *icetable.Summary {
	var added, removed lake.Tally
	added.Add(next.data...)
	added.Add(next.deletes...)
	for _, entry := range next.removed {
		removed.Add(entry.File)
	}
	total := lake.TallyOf(parent)
	deleteKind := "added-position-delete-files"
	if next.vectors != nil {
		deleteKind = "added-dvs"
	}
	properties := iceberg.Properties{"frazil.incarnation": log.Incarnation, "frazil.offsets": offsets(log)}
	for name, n := range map[string]int64{
		"added-data-files": added.DataFiles, "added-records": added.Records, "added-files-size": added.Bytes,
		"added-delete-files": added.DeleteFiles, deleteKind: added.DeleteFiles, "added-position-deletes": added.Deletes,
		"removed-delete-files": removed.DeleteFiles, "removed-dvs": removed.DeleteFiles,
		"removed-position-deletes": removed.Deletes, "removed-files-size": removed.Bytes,
		"total-data-files":       total.DataFiles + added.DataFiles,
		"total-records":          total.Records + added.Records,
		"total-delete-files":     total.DeleteFiles + added.DeleteFiles - removed.DeleteFiles,
		"total-position-deletes": total.Deletes + added.Deletes - removed.Deletes,
		"total-files-size":       total.Bytes + added.Bytes - removed.Bytes,
		"total-equality-deletes": 0,
	} {
		if n != 0 || strings.HasPrefix(name, "total-") {
			properties[name] = strconv.FormatInt(n, 10)
		}
	}
	operation := icetable.OpOverwrite
	if len(next.deletes) == 0 {
		operation = icetable.OpAppend
	} else if len(next.data) == 0 {
		operation = icetable.OpDelete
	}
	return &icetable.Summary{Operation: operation, Properties: properties}
}

// offsets writes the layout, a colon, and each bucket's offset.
func offsets(log *catalog.Log) string {
	each := make([]string, len(log.Buckets))
	for i, b := range log.Buckets {
		each[i] = strconv.FormatUint(b.Offset, 10)
	}
	return strconv.Itoa(log.Layout) + ":" + strings.Join(each, ",")
}
