package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

// maxClockLead is how far ahead a snapshot's time may be. Iceberg refuses later commits that are a minute behind it.
const maxClockLead = 50 * time.Second

// A Commit is Iceberg's conditional change to a table.
type Commit struct {
	Requirements icetable.Requirements `json:"requirements"`
	Updates      icetable.Updates      `json:"updates"`
}

// Creates reports whether the commit completes a staged create.
func (c Commit) Creates() bool {
	for _, r := range c.Requirements {
		if r.GetType() == icetable.AssertCreate().GetType() {
			return true
		}
	}
	return false
}

// FirstMetadata builds the table that a staged create's commit describes.
func (c Commit) FirstMetadata() (icetable.Metadata, error) {
	version := icetable.DefaultFormatVersion
	for _, u := range c.Updates {
		if u.Action() == icetable.UpdateUpgradeFormatVersion {
			version = contentOf(u).FormatVersion
		}
	}
	builder, err := icetable.NewMetadataBuilder(version)
	for i := 0; err == nil && i < len(c.Updates); i++ {
		err = c.Updates[i].Apply(builder)
	}
	var metadata icetable.Metadata
	if err == nil {
		metadata, err = builder.Build()
	}
	if err != nil {
		return nil, fault.Invalid.New("%w", err)
	}
	return metadata, nil
}

// Commit changes a table. guard sees the state before and the metadata after, and may refuse.
func (c *Catalog) Commit(ctx context.Context, name ident.Name, commit Commit, guard func(*Table, icetable.Metadata) error) (*Table, error) {
	if slices.ContainsFunc(commit.Updates, func(u icetable.Update) bool { return u.Action() == icetable.UpdateSetLocation }) {
		c.names.Lock()
		defer c.names.Unlock()
	}
	defer c.lockTable(name)()
	current, err := c.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	next, err := applyCommit(current, commit)
	if err != nil || len(commit.Updates) == 0 {
		return current, err
	}
	if err := guard(current, next); err != nil {
		return nil, err
	}
	record := current.Record
	if next.Location() != current.Metadata.Location() {
		if record.Location, err = c.claimLocation(record.UUID, next.Location()); err != nil {
			return nil, err
		}
	}
	return c.publish(ctx, record, next)
}

// applyCommit is the validation that every commit passes, an engine's or Frazil's own.
func applyCommit(current *Table, commit Commit) (icetable.Metadata, error) {
	before := current.Metadata
	for _, r := range commit.Requirements {
		if err := r.Validate(before); err != nil {
			return nil, fault.Conflict.New("%w", err)
		}
	}
	if err := checkSnapshots(before, commit.Updates); err != nil {
		return nil, err
	}
	after, err := icetable.UpdateTableMetadata(before, commit.Updates, current.MetadataLocation)
	if err == nil {
		err = checkEvolution(before, after)
	}
	if err != nil {
		return nil, fault.Invalid.New("%w", err)
	}
	return after, nil
}

// updateContent is the parts of an update that iceberg-go shows only in JSON.
type updateContent struct {
	Snapshot      *icetable.Snapshot `json:"snapshot"`
	FormatVersion int                `json:"format-version"`
}

func contentOf(u icetable.Update) (content updateContent) {
	if text, err := json.Marshal(u); err == nil {
		_ = json.Unmarshal(text, &content) // the callers refuse what stays empty
	}
	return content
}

// checkSnapshots refuses new snapshots that iceberg-go would accept, and that would leave the table unusable.
func checkSnapshots(before icetable.Metadata, updates icetable.Updates) error {
	sequence, nextRowID, added := before.LastSequenceNumber(), before.NextRowID(), make(map[int64]bool)
	for _, u := range updates {
		if u.Action() != icetable.UpdateAddSnapshot {
			continue
		}
		switch s := contentOf(u).Snapshot; {
		case s == nil:
			return fault.Invalid.New("add-snapshot has no snapshot")
		case before.Version() > 1 && s.SequenceNumber <= sequence:
			return fault.Conflict.New("snapshot %d has the sequence number %d, and the table is at %d", s.SnapshotID, s.SequenceNumber, sequence)
		case s.FirstRowID != nil && *s.FirstRowID < nextRowID:
			return fault.Conflict.New("snapshot %d starts at row id %d, and the table is at %d", s.SnapshotID, *s.FirstRowID, nextRowID)
		case s.FirstRowID != nil && *s.FirstRowID > nextRowID:
			return fault.Invalid.New("snapshot %d starts at row id %d, past the table's next, %d", s.SnapshotID, *s.FirstRowID, nextRowID)
		case s.ParentSnapshotID != nil && !added[*s.ParentSnapshotID] && before.SnapshotByID(*s.ParentSnapshotID) == nil:
			return fault.Invalid.New("snapshot %d has the unknown parent %d", s.SnapshotID, *s.ParentSnapshotID)
		case s.TimestampMs > max(time.Now().Add(maxClockLead).UnixMilli(), before.LastUpdatedMillis()):
			return fault.Invalid.New("snapshot %d is dated in the future: check the clocks", s.SnapshotID)
		default:
			if sequence, added[s.SnapshotID] = s.SequenceNumber, true; s.AddedRows != nil {
				nextRowID += *s.AddedRows
			}
		}
	}
	return nil
}

// checkEvolution refuses what else iceberg-go would accept.
func checkEvolution(before, after icetable.Metadata) error {
	if before.TableUUID() != after.TableUUID() {
		return fmt.Errorf("the table's UUID is %s, and cannot change", before.TableUUID())
	}
	for name, ref := range after.Refs() {
		if name == icetable.MainBranch && ref.SnapshotRefType != icetable.BranchRef {
			return fmt.Errorf("%s must be a branch", name)
		}
	}
	was, is, spec := before.CurrentSchema(), after.CurrentSchema(), after.PartitionSpec()
	if was.ID == is.ID {
		return nil
	}
	for _, f := range spec.Fields() {
		if _, found := is.FindFieldByID(f.SourceID()); !found && f.Transform != (iceberg.VoidTransform{}) {
			return fmt.Errorf("the partition field %q needs its column", f.Name)
		}
	}
	for _, id := range was.FieldIDs() {
		old, _ := was.FindFieldByID(id)
		if field, kept := is.FindFieldByID(id); kept && !widens(old.Type, field.Type) {
			return fmt.Errorf("the column %q cannot change from %s to %s", field.Name, old.Type, field.Type)
		}
	}
	return nil
}

// widens reports whether Iceberg lets a field of one type become another. A nested type's fields are judged apart.
func widens(from, to iceberg.Type) bool {
	p := iceberg.PrimitiveTypes
	switch from := from.(type) {
	case iceberg.NestedType:
		return from.Type() == to.Type()
	case iceberg.DecimalType:
		to, ok := to.(iceberg.DecimalType)
		return ok && to.Scale() == from.Scale() && to.Precision() >= from.Precision()
	case iceberg.Int32Type:
		return to.Equals(from) || to.Equals(p.Int64)
	case iceberg.Float32Type:
		return to.Equals(from) || to.Equals(p.Float64)
	case iceberg.DateType:
		return to.Equals(from) || to.Equals(p.Timestamp) || to.Equals(p.TimestampNs)
	case iceberg.UnknownType:
		return true
	}
	return to.Equals(from)
}
