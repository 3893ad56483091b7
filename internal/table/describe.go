package table

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/feed"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/writer"
)

// Describe tells what the table is and how it stands. It does not wait for a recovery, and says what it can.
func (t *Table) Describe(ctx context.Context) api.Table {
	id, state := t.record.UUID, t.state.Load()
	d := api.Table{
		TableDefinition: api.TableDefinition{Name: t.Name().String()},
		UUID:            id.String(),
		Location:        t.record.Location,
		State:           api.StateRecovering,
		Changelog:       api.Changelog{URL: t.registry.NATSURL, Stream: journal.Stream(id), Subject: journal.Subject(id)},
	}
	err := t.describeMetadata(ctx, &d)
	switch {
	case state.err != nil:
		d.State, err = api.StateStopped, state.err
	case state.run != nil && err == nil:
		d.State = api.StateRunning
		err = state.run.describe(ctx, &d)
	}
	if err != nil {
		d.Error = err.Error()
	}
	health := t.Health()
	d.Statistics.FreshnessSeconds, d.Statistics.CompactionDebtFiles = health.Freshness.Seconds(), health.CompactionDebt
	d.Statistics.HotMemoryBytes, d.Statistics.UnindexedRows = health.HotMemoryBytes, health.UnindexedRows
	return d
}

func (t *Table) describeMetadata(ctx context.Context, d *api.Table) error {
	current, err := t.load(ctx)
	if err != nil {
		return err
	}
	settings, schema, err := definition.Compile(current.Metadata)
	if err != nil {
		return err
	}
	d.Warnings, d.Changelog.Incarnation = definition.Warnings(schema, current.Metadata.Version()), current.Log.Incarnation
	if settings.JSONFeed {
		d.Changelog.JSONStream, d.Changelog.JSONSubject = feed.Stream(t.record.UUID), feed.Subject(t.Name())
	}
	if s := current.Metadata.CurrentSnapshot(); s != nil {
		d.Statistics = api.Statistics{Contents: contents(lake.TallyOf(s)), SnapshotID: s.SnapshotID, SnapshotTime: time.UnixMilli(s.TimestampMs).UTC()}
	}
	d.TableDefinition, err = definition.Describe(current, settings)
	return err
}

func (r *run) describe(ctx context.Context, d *api.Table) error {
	if r.paused.Load() {
		d.State = api.StatePaused
	}
	status := r.committer.Status()
	d.Statistics.CommitSeconds, d.Statistics.CommitIntervalSeconds = status.Took.Seconds(), status.Interval.Seconds()
	files := r.sweeper.Bytes()
	d.Statistics.HistoryBytes, d.Statistics.GraceBytes = max(0, files.Held-d.Statistics.Bytes), files.Dead
	for _, column := range r.writers[0].Indexes {
		if slices.ContainsFunc(r.writers, func(w *writer.Writer) bool { return !w.HasHints(column) }) {
			d.Warnings = append(d.Warnings, fmt.Sprintf("the index on %q is being built, and lookups by it wait", r.schema.Fields[column].Name))
		}
	}
	if warning := r.skewWarning(); warning != "" {
		d.Warnings = append(d.Warnings, warning)
	}
	log, err := r.log.State(ctx)
	if err != nil {
		return err
	}
	d.Changelog.Messages, d.Changelog.Bytes, d.Changelog.Since = log.Msgs, log.Bytes, log.FirstTime.UTC()
	d.Changelog.Whole = log.FirstSeq <= 1
	if d.Statistics.HotDiskBytes, err = r.table.registry.Hot.DiskBytes(r.table.record.UUID); err != nil {
		return err
	}
	if cause := r.expiryErr.Load(); cause != nil && *cause != nil {
		err = fmt.Errorf("expired rows cannot be deleted: %w", *cause)
	}
	return cmp.Or(r.table.registry.admitToDisk(), errCommit(status.Err), r.upkeep.Load().err, err)
}

// skew warns when one bucket holds twice its share of rows, or nearly all of them.
func skew(buckets []api.Bucket, bucketKey string) string {
	var total int64
	fullest := buckets[0]
	for _, b := range buckets {
		if total += b.Rows; b.Rows > fullest.Rows {
			fullest = b
		}
	}
	share := float64(fullest.Rows) / float64(total)
	if n := float64(len(buckets)); n == 1 || float64(total) < 250*n || share < min(2/n, 0.9) {
		return ""
	}
	return fmt.Sprintf("bucket %d holds %.0f%% of the rows, so one writer does much of the work: a bucket_key with more distinct values than %q would spread it",
		fullest.Bucket, 100*share, bucketKey)
}

func contents(t lake.Tally) api.Contents {
	return api.Contents{Rows: t.Records - t.Deletes, DeletedRows: t.Deletes, DataFiles: t.DataFiles, DeleteFiles: t.DeleteFiles, Bytes: t.Bytes}
}

// tally counts a snapshot's files in groups.
func tally[K comparable](manifests lake.Manifests, group func(*lake.File) K) map[K]lake.Tally {
	tallies := make(map[K]lake.Tally)
	for _, m := range manifests {
		for _, e := range m.Entries {
			key := group(e.File)
			sum := tallies[key]
			sum.Add(e.File)
			tallies[key] = sum
		}
	}
	return tallies
}

// Buckets describes each bucket. An append table's files belong to none.
func (t *Table) Buckets(ctx context.Context) ([]api.Bucket, error) {
	r, err := t.running(ctx)
	if err != nil {
		return nil, err
	}
	return r.buckets(), nil
}

func (r *run) buckets() (buckets []api.Bucket) {
	status := r.committer.Status()
	var tallies map[int]lake.Tally
	if r.schema.Keyed() {
		tallies = tally(status.Manifests, r.lake.BucketOf)
	}
	for i, b := range status.Table.Log.Buckets {
		buckets = append(buckets, api.Bucket{Bucket: i, Node: r.table.registry.Node, Epoch: b.Epoch, Offset: b.Offset, Contents: contents(tallies[i])})
	}
	return buckets
}

// Partitions describes each partition that has files.
func (t *Table) Partitions(ctx context.Context) ([]api.Partition, error) {
	r, err := t.running(ctx)
	if err != nil {
		return nil, err
	}
	status := r.committer.Status()
	tallies := tally(status.Manifests, func(f *lake.File) string { return f.Partition })
	partitions := []api.Partition{}
	for _, partition := range slices.Sorted(maps.Keys(tallies)) {
		partitions = append(partitions, api.Partition{Partition: r.schema.DescribePartition(partition), Contents: contents(tallies[partition])})
	}
	return partitions, nil
}
