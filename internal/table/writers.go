package table

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/journal"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/writer"
)

// openWriters recovers every bucket. It clears the legacies that it uses.
func (r *run) openWriters(current *catalog.Table, settings definition.Settings, head lake.Manifests, legacies []*writer.Legacy) (err error) {
	registry, log, shared := r.table.registry, current.Log, r.writerConfig(current, settings)
	tombstones := func(_, _ int) journal.Side { return journal.Side{} }
	if r.engine.Versioned() {
		if tombstones, err = r.log.KeepTombstones(r.ctx, settings.KeepTombstones); err != nil {
			return err
		}
	}
	owner := hottier.Owner{
		Schema: r.schema.ID, Due: shared.OnAppend, Damaged: r.fail,
		Upgrade: func(schema int, image []byte) []byte { return r.schema.From(schema).Convert(image) },
	}
	r.writers = make([]*writer.Writer, len(log.Buckets))
	deleted := r.committer.Deleted()
	group, ctx := errgroup.WithContext(r.ctx)
	for bucket, state := range log.Buckets {
		config := shared
		config.Bucket, config.Epoch, config.Offset, config.Tombstones = bucket, state.Epoch, state.Offset, tombstones(log.Layout, bucket)
		open := func() (err error) {
			r.writers[bucket], err = writer.Open(ctx, config, head, deleted)
			return err
		}
		if bucket < len(legacies) && legacies[bucket] != nil { // it has little to do, and so waits for no other table
			config.Legacy, config.Hot, legacies[bucket] = legacies[bucket], legacies[bucket].Hot(), nil
			config.Hot.Pass(owner)
			group.Go(open)
			continue
		}
		group.Go(func() error {
			return registry.recovering.Do(ctx, func() error {
				config.Hot = registry.Hot.Bucket(current.UUID, log.Layout, bucket, owner)
				return open()
			})
		})
	}
	if err = group.Wait(); r.ctx.Err() != nil {
		err = context.Cause(r.ctx)
	}
	r.writers = slices.DeleteFunc(r.writers, func(w *writer.Writer) bool { return w == nil })
	return err
}

// writerConfig is what all the run's writers have in common.
func (r *run) writerConfig(current *catalog.Table, settings definition.Settings) writer.Config {
	registry := r.table.registry
	config := writer.Config{
		Schema: r.schema, Engine: r.engine, MaxRow: registry.Journal.MaxRow(), KeepTombstones: settings.KeepTombstones,
		Layout: current.Log.Layout, Log: r.log, Rejected: registry.Journal.Rejected(current.UUID), Lake: r.lake,
		Indexing: registry.Indexing, OnIndexed: r.nudge, OnFailure: r.fail,
		LookupTiers: &r.table.measures.Lookups, MergeTiers: &r.table.measures.Merge,
		OnAppend: func() {
			r.logState.stale.Store(true)
			signal(r.dirty)
		},
		PinFiles: func() func() { return r.pin(current) },
	}
	for _, name := range settings.Indexes {
		config.Indexes = append(config.Indexes, r.schema.Index(name))
	}
	return config
}

// pin keeps the files of a table's current snapshot until release is called.
func (r *run) pin(table *catalog.Table) (release func()) {
	if snapshot := table.Metadata.CurrentSnapshot(); snapshot != nil {
		return r.sweeper.Pin(snapshot.ManifestList)
	}
	return func() {}
}
