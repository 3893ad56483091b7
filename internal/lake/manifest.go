package lake

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/internal/warehouse"
)

// A Manifest is a manifest file and its live entries, with all that they inherit filled in. It is never changed.
type Manifest struct {
	File    iceberg.ManifestFile
	Entries []iceberg.ManifestEntry
}

// Manifests is the content of a snapshot.
type Manifests []Manifest

// Files lists the live data files or delete files, oldest first.
func (ms Manifests) Files(content iceberg.ManifestContent) (files []iceberg.DataFile) {
	for _, m := range ms {
		if m.File.ManifestContent() == content {
			for _, e := range m.Entries {
				files = append(files, e.DataFile())
			}
		}
	}
	slices.SortFunc(files, func(a, b iceberg.DataFile) int { return strings.Compare(a.FilePath(), b.FilePath()) })
	return files
}

// ReadManifests reads a snapshot's manifests. A nil snapshot has none.
func (t *Table) ReadManifests(ctx context.Context, snapshot *icetable.Snapshot) (Manifests, error) {
	if snapshot == nil {
		return nil, nil
	}
	list, err := warehouse.Get(ctx, t.store, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	files, err := iceberg.ReadManifestList(bytes.NewReader(list))
	if err != nil {
		return nil, damaged(snapshot.ManifestList, err)
	}
	manifests := make(Manifests, len(files))
	for i, file := range files {
		content, err := warehouse.Get(ctx, t.store, file.FilePath())
		if err != nil {
			return nil, err
		}
		if manifests[i], err = parseManifest(file, content); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

func parseManifest(file iceberg.ManifestFile, content []byte) (Manifest, error) {
	entries, err := iceberg.ReadManifest(file, bytes.NewReader(content), true)
	if err != nil {
		return Manifest{}, damaged(file.FilePath(), err)
	}
	return Manifest{File: file, Entries: entries}, nil
}

// A Draft is a manifest that a snapshot will write.
type Draft struct {
	Content           iceberg.ManifestContent
	Added             []iceberg.DataFile
	Existing, Deleted []iceberg.ManifestEntry
}

// WriteManifests writes drafts, and a list of them and of kept, for a snapshot whose id, parent, sequence number and
// first row id are set. It sets the snapshot's manifest list and added rows, and returns the snapshot's content.
func (t *Table) WriteManifests(ctx context.Context, snapshot *icetable.Snapshot, drafts []Draft, kept Manifests) (Manifests, error) {
	files, contents := make([]iceberg.ManifestFile, len(drafts)), make([][]byte, len(drafts))
	var err error
	for i, draft := range drafts {
		if files[i], contents[i], err = t.writeManifest(ctx, snapshot.SnapshotID, draft); err != nil {
			return nil, fmt.Errorf("write a manifest: %w", err)
		}
	}
	for _, m := range kept {
		files = append(files, m.File)
	}
	if files, err = t.writeList(ctx, snapshot, files); err != nil {
		return nil, fmt.Errorf("write a manifest list: %w", err)
	}
	written := make(Manifests, len(drafts))
	for i := range drafts {
		if written[i], err = parseManifest(files[i], contents[i]); err != nil {
			return nil, err
		}
	}
	return append(written, kept...), nil
}

func (t *Table) writeManifest(ctx context.Context, snapshotID int64, draft Draft) (iceberg.ManifestFile, []byte, error) {
	var content bytes.Buffer
	w, err := iceberg.NewManifestWriter(t.version, &content, t.spec, t.iceberg, snapshotID, iceberg.WithManifestWriterContent(draft.Content))
	if err != nil {
		return nil, nil, err
	}
	var added []iceberg.ManifestEntry
	for _, file := range draft.Added {
		added = append(added, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshotID, nil, nil, file))
	}
	for _, part := range []struct {
		entries []iceberg.ManifestEntry
		write   func(iceberg.ManifestEntry) error
	}{{added, w.Add}, {draft.Existing, w.Existing}, {draft.Deleted, w.Delete}} {
		for _, entry := range part.entries {
			if err := part.write(entry); err != nil {
				return nil, nil, err
			}
		}
	}
	if err := w.Close(); err != nil {
		return nil, nil, err
	}
	path := t.newPath("metadata", "-manifest.avro")
	file, err := w.ToManifestFile(path, int64(content.Len()))
	if err != nil {
		return nil, nil, err
	}
	return file, content.Bytes(), warehouse.Put(ctx, t.store, path, content.Bytes())
}

// writeList returns the files as read back, because the writer assigns sequence numbers and row ids only to copies.
func (t *Table) writeList(ctx context.Context, s *icetable.Snapshot, files []iceberg.ManifestFile) (_ []iceberg.ManifestFile, err error) {
	var content bytes.Buffer
	var w *iceberg.ManifestListWriter
	if t.version == 2 {
		w, err = iceberg.NewManifestListWriterV2(&content, s.SnapshotID, s.SequenceNumber, s.ParentSnapshotID)
	} else {
		w, err = iceberg.NewManifestListWriterV3(&content, s.SnapshotID, s.SequenceNumber, *s.FirstRowID, s.ParentSnapshotID)
	}
	if err != nil {
		return nil, err
	}
	if err := w.AddManifests(files); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	if next := w.NextRowID(); next != nil {
		s.AddedRows = new(*next - *s.FirstRowID)
	}
	s.ManifestList = t.newPath("metadata", "-list.avro")
	if err := warehouse.Put(ctx, t.store, s.ManifestList, content.Bytes()); err != nil {
		return nil, err
	}
	return iceberg.ReadManifestList(&content)
}
