package warehouse

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/frazildb/frazil/internal/fault"
)

// Config says where tables may lie.
type Config struct {
	Root    string   // a folder or an s3:// prefix
	Allowed []string // more of them, for tables that name their own location
	S3      S3Config
}

// A Warehouse is a Store that also reaches the allowed locations outside its root.
type Warehouse struct {
	Traffic Traffic

	stores     []Store // the root's first
	connection *Connection
}

// Open opens a warehouse, and checks that it can be used.
func Open(ctx context.Context, config Config) (*Warehouse, error) {
	w := &Warehouse{}
	for i, location := range append([]string{config.Root}, config.Allowed...) {
		store, err := w.open(ctx, config.S3, location, i == 0)
		if err != nil {
			w.Close()
			if i == 0 {
				return nil, fmt.Errorf("open the warehouse: %w", err)
			}
			return nil, fmt.Errorf("--allow-location: %w", err)
		}
		w.stores = append(w.stores, store)
	}
	return w, nil
}

// open writes only in the root, since an allowed location may be one that Frazil can only read.
func (w *Warehouse) open(ctx context.Context, config S3Config, location string, root bool) (Store, error) {
	switch scheme, _, isURL := strings.Cut(location, "://"); {
	case IsS3(location):
	case location == "", isURL && scheme != "file":
		return nil, fmt.Errorf("%q is neither a folder nor s3://bucket/prefix", location)
	case root:
		return OpenFolder(location)
	default:
		return newFolder(location)
	}
	prefix, err := ParseObject(location)
	if err != nil {
		return nil, err
	}
	if w.connection == nil {
		if w.connection, err = connect(ctx, config); err != nil {
			return nil, err
		}
	}
	store := &s3Store{w.connection, prefix}
	return store, store.check(ctx, root)
}

// Close lets go of idle connections.
func (w *Warehouse) Close() {
	if w.connection != nil {
		w.connection.transport.CloseIdleConnections()
	}
}

// S3 gives the connection to S3, or nil if every location is a folder.
func (w *Warehouse) S3() *Connection { return w.connection }

// Root implements Store.
func (w *Warehouse) Root() string { return w.stores[0].Root() }

// find gives the store that has a location, and the location's canonical form.
func (w *Warehouse) find(location string) (Store, string, error) {
	if IsS3(location) {
		if _, err := ParseObject(location); err != nil {
			return nil, "", err
		}
	}
	for _, store := range w.stores {
		// An allowed location may lie above the root, and purging a table there must not take the warehouse with it.
		if resolved, err := store.Resolve(location); err == nil && !strings.HasPrefix(w.Root()+"/", resolved+"/") {
			return store, resolved, nil
		}
	}
	return nil, "", fault.Invalid.New("location %q is not inside the warehouse %s, nor inside a prefix given with --allow-location", location, w.Root())
}

// Resolve implements Store.
func (w *Warehouse) Resolve(location string) (string, error) {
	_, resolved, err := w.find(location)
	return resolved, err
}

// Write implements Store.
func (w *Warehouse) Write(ctx context.Context, location string, fill func(io.Writer) error) (int64, error) {
	store, _, err := w.find(location)
	if err != nil {
		return 0, err
	}
	return w.Traffic.write(func() (int64, error) { return store.Write(ctx, location, fill) })
}

// Open implements Store.
func (w *Warehouse) Open(ctx context.Context, location string) (File, error) {
	store, _, err := w.find(location)
	if err != nil {
		return nil, err
	}
	return w.Traffic.opened(store.Open(ctx, location))
}

// List implements Store.
func (w *Warehouse) List(ctx context.Context, location string) ([]Listed, error) {
	store, _, err := w.find(location)
	if err != nil {
		return nil, err
	}
	listed, err := store.List(ctx, location)
	return listed, w.Traffic.Lists.note(0, err)
}

// Remove implements Store.
func (w *Warehouse) Remove(ctx context.Context, locations ...string) error {
	byStore := make(map[Store][]string)
	for _, location := range locations {
		store, _, err := w.find(location)
		if err != nil {
			return err
		}
		byStore[store] = append(byStore[store], location)
	}
	for store, some := range byStore {
		if err := w.Traffic.Removes.note(0, store.Remove(ctx, some...)); err != nil {
			return err
		}
	}
	return nil
}

// RemoveAll implements Store.
func (w *Warehouse) RemoveAll(ctx context.Context, location string) error {
	store, _, err := w.find(location)
	if err != nil {
		return err
	}
	return w.Traffic.Removes.note(0, store.RemoveAll(ctx, location))
}
