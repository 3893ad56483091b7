package table

import (
	"context"
	"errors"
	"fmt"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/definition"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/feed"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/sweep"
)

// Create creates a table, which is a streaming one if its properties say so.
func (r *Registry) Create(ctx context.Context, name ident.Name, p catalog.Proposal) (_ *catalog.Table, err error) {
	streaming := definition.IsStreaming(p.Properties)
	if streaming {
		if p, err = definition.Complete(p, r.Limits.Limits); err != nil {
			return nil, err
		}
	}
	metadata, err := r.Catalog.Stage(name, p)
	if err != nil {
		return nil, err
	}
	var log *catalog.Log
	if streaming {
		settings, _, err := definition.Compile(metadata)
		if err != nil {
			return nil, err
		}
		if err := r.checkEmpty(ctx, metadata.Location()); err != nil {
			return nil, err
		}
		log = catalog.NewLog(settings.Buckets)
	}
	return r.create(ctx, name, metadata, log)
}

// checkEmpty refuses a location with files, such as a dropped table's, which a streaming table would sweep away.
func (r *Registry) checkEmpty(ctx context.Context, location string) error {
	found, err := sweep.List(ctx, r.Lake.Store, location)
	if err == nil && len(found) > 0 {
		return fault.Invalid.New("the location %s holds files, and a streaming table deletes those that it does not name: choose an empty one", location)
	}
	return err
}

func (r *Registry) create(ctx context.Context, name ident.Name, metadata icetable.Metadata, log *catalog.Log) (*catalog.Table, error) {
	r.naming.Lock()
	defer r.naming.Unlock()
	created, err := r.Catalog.Create(ctx, name, metadata, log)
	if err != nil || log == nil {
		return created, err
	}
	r.start(created.Record).settle(ctx) // so that its stream exists when the caller hears of it
	return created, nil
}

// Stage prepares a plain table that a later commit creates.
func (r *Registry) Stage(name ident.Name, p catalog.Proposal) (icetable.Metadata, error) {
	if definition.IsStreaming(p.Properties) {
		return nil, definition.ErrPlain(name.String())
	}
	return r.Catalog.Stage(name, p)
}

// Commit applies an engine's commit.
func (r *Registry) Commit(ctx context.Context, name ident.Name, commit catalog.Commit) (*catalog.Table, error) {
	if commit.Creates() {
		return r.commitCreate(ctx, name, commit)
	}
	t := r.find(name)
	if t != nil {
		if err := definition.CheckUpdates(commit.Updates, t.record); err != nil {
			return nil, err
		}
	}
	committed, err := r.Catalog.Commit(ctx, name, commit, func(before *catalog.Table, after icetable.Metadata) error {
		if before.Log != nil { // it may have been created since the look above
			if err := definition.CheckUpdates(commit.Updates, before.Record); err != nil {
				return err
			}
		}
		return definition.CheckCommit(before, after)
	})
	if err == nil && t != nil {
		err = t.reloadSettings(ctx)
	}
	return committed, err
}

func (r *Registry) commitCreate(ctx context.Context, name ident.Name, commit catalog.Commit) (*catalog.Table, error) {
	metadata, err := commit.FirstMetadata()
	if err != nil {
		return nil, err
	}
	if definition.IsStreaming(metadata.Properties()) {
		return nil, definition.ErrPlain(name.String())
	}
	created, err := r.create(ctx, name, metadata, nil)
	if errors.Is(err, fault.Exists) {
		return nil, fault.Conflict.New("Requirement failed: table already exists: %s", name)
	}
	return created, err
}

// Drop removes a table and its log. Its files stay unless purge is set.
func (r *Registry) Drop(ctx context.Context, name ident.Name, purge bool) error {
	r.naming.Lock()
	defer r.naming.Unlock()
	t := r.find(name)
	if t != nil && !purge && t.state.Load().run != nil {
		if err := t.Flush(ctx); err != nil {
			return fmt.Errorf("the files that stay would lack the latest rows, so try again, or purge them: %w", err)
		}
	}
	if err := r.Catalog.Drop(name, purge); err != nil {
		return err
	}
	if t != nil {
		r.mu.Lock()
		delete(r.tables, name.String())
		r.mu.Unlock()
		t.stop(fault.NoTable.New("the table %s was dropped", name))
	}
	return r.clearRemains(context.WithoutCancel(ctx))
}

func (r *Registry) clearRemains(ctx context.Context) error {
	all, err := r.Catalog.Remains()
	for _, remains := range all {
		var failed error
		if remains.Streaming {
			failed = errors.Join(r.Journal.Delete(ctx, remains.UUID), feed.Delete(ctx, r.Journal.JetStream(), remains.UUID), r.Hot.Drop(ctx, remains.UUID))
		}
		if failed == nil && remains.Purge != "" {
			failed = r.Lake.Store.RemoveAll(ctx, remains.Purge)
		}
		if failed == nil {
			failed = r.Catalog.Cleared(remains)
		}
		err = errors.Join(err, failed)
	}
	return err
}
