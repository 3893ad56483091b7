package table

import (
	"context"
	"errors"
	"fmt"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/feed"
	"github.com/frazildb/frazil/internal/ident"
)

// Drop removes a table and its log. Its files stay unless purge is set.
func (r *Registry) Drop(ctx context.Context, name ident.Name, purge bool) error {
	_, err := r.drop(ctx, name, purge)
	return err
}

// Unregister drops a table, keeps its files, and gives its last record.
func (r *Registry) Unregister(ctx context.Context, name ident.Name) (catalog.Record, error) {
	if _, err := r.Catalog.Load(ctx, name); err != nil { // one that cannot be read cannot be handed over
		return catalog.Record{}, err
	}
	return r.drop(ctx, name, false)
}

func (r *Registry) drop(ctx context.Context, name ident.Name, purge bool) (catalog.Record, error) {
	defer r.naming.Lock(name.String())()
	t := r.find(name)
	if t != nil && !purge && t.state.Load().run != nil {
		if err := t.Flush(ctx); err != nil {
			return catalog.Record{}, fmt.Errorf("the files that stay would lack the latest rows, so try again, or purge them: %w", err)
		}
	}
	record, remains, err := r.Catalog.Drop(ctx, catalog.KindTable, name, purge)
	if err != nil {
		return record, err
	}
	if t != nil {
		r.mu.Lock()
		delete(r.tables, name.String())
		r.mu.Unlock()
		t.stop(fault.NoTable.New("the table %s was dropped", name))
	}
	ctx = context.WithoutCancel(ctx)
	if r.clearEarlier(ctx); remains == nil {
		return record, nil
	}
	return record, r.clear(ctx, *remains)
}

// clearEarlier tries again what a crash or a failure left. Each is taken by one caller, or a second could purge a
// location that the first has freed and a new table has taken.
func (r *Registry) clearEarlier(ctx context.Context) {
	r.mu.Lock()
	all := r.uncleared
	r.uncleared = nil
	r.mu.Unlock()
	for _, remains := range all {
		if err := r.clear(ctx, remains); err != nil {
			r.Logger.Warn("what a dropped table left could not be cleared away", "error", err)
		}
	}
}

func (r *Registry) clear(ctx context.Context, remains catalog.Remains) (err error) {
	if remains.Streaming {
		err = errors.Join(r.Journal.Forget(ctx, remains.UUID), feed.Delete(ctx, r.Journal.JetStream(), remains.UUID), r.Hot.Drop(ctx, remains.UUID))
	}
	for _, location := range remains.Purge {
		err = errors.Join(err, r.Lake.Store.RemoveAll(ctx, location))
	}
	if err == nil {
		return r.Catalog.Cleared(remains)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.uncleared = append(r.uncleared, remains)
	// Not %w: the cause's kind would tell the client that nothing has happened.
	return fmt.Errorf("the table is dropped, and the next drop or start will clear away what it left: %s", err.Error())
}
