package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/budget"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/warehouse"
)

// A Record is what the catalog stores of a table.
type Record struct {
	Name             ident.Name `json:"-"`
	UUID             uuid.UUID  `json:"uuid"`
	Location         string     `json:"location"`
	MetadataLocation string     `json:"metadata-location"`
	Version          int        `json:"version"` // counts the table's metadata files
	Paused           bool       `json:"paused,omitempty"`
	Log              *Log       `json:"log,omitempty"` // nil for a plain table
}

// A Table is one state of a table. It is never changed.
type Table struct {
	Record
	Metadata icetable.Metadata
	JSON     json.RawMessage // the metadata file
}

// A Proposal is a table that does not exist yet. Its field ids are replaced by fresh ones.
type Proposal struct {
	Schema     *iceberg.Schema
	Spec       iceberg.PartitionSpec
	Order      icetable.SortOrder
	Properties iceberg.Properties
	Location   string // empty for the default
}

// Stage builds a new table's first metadata, and stores nothing.
func (c *Catalog) Stage(name ident.Name, p Proposal) (icetable.Metadata, error) {
	if err := name.Validate(); err != nil {
		return nil, err
	}
	if err := c.checkAbsent(name); err != nil {
		return nil, err
	}
	id, location := uuid.New(), strings.TrimRight(p.Location, "/")
	if location == "" {
		location = c.folderOf(name.Parent()) + "/" + pathSafe(name.Last()) + "-" + id.String()
	}
	if _, err := c.claimLocation(id, location); err != nil {
		return nil, err
	}
	metadata, err := icetable.NewMetadataWithUUID(p.Schema, &p.Spec, p.Order, location, p.Properties, id)
	if err != nil {
		return nil, fault.Invalid.New("%w", err)
	}
	return metadata, nil
}

func (c *Catalog) checkAbsent(name ident.Name) error {
	found, err := c.get(inTables, keyOf(name), &struct{}{})
	if found {
		return fault.Exists.New("the table %s already exists", name)
	}
	return err
}

// claimLocation resolves a table's location, and refuses one where purging this table would harm another, or the reverse.
func (c *Catalog) claimLocation(table uuid.UUID, location string) (string, error) {
	location, err := c.store.Resolve(location)
	if err != nil {
		return "", err
	}
	var clash error
	err = scan(c, inTables, nil, func(name ident.Name, other Record) {
		if other.UUID != table && (strings.HasPrefix(location+"/", other.Location+"/") || strings.HasPrefix(other.Location, location+"/")) {
			clash = fault.Invalid.New("the location %s overlaps that of the table %s", location, name)
		}
	})
	return location, errors.Join(err, clash)
}

// Create stores a new table. A streaming table has a log, and gets its namespace if that is missing.
func (c *Catalog) Create(ctx context.Context, name ident.Name, metadata icetable.Metadata, log *Log) (*Table, error) {
	c.names.Lock()
	defer c.names.Unlock()
	defer c.lockTable(name)()
	if err := errors.Join(name.Validate(), c.checkAbsent(name)); err != nil {
		return nil, err
	}
	namespaces, err := c.missingNamespaces(name.Parent())
	if err == nil && log == nil {
		_, err = c.Namespace(name.Parent())
	}
	if err != nil {
		return nil, err
	}
	record := Record{Name: name, UUID: metadata.TableUUID(), Log: log}
	// With no UUID to be excused by, a copy of another table's metadata clashes with that table.
	if record.Location, err = c.claimLocation(uuid.Nil, metadata.Location()); err != nil {
		return nil, err
	}
	return c.publish(ctx, record, metadata, namespaces...)
}

// ErrUnwritten means that a commit certainly did not happen, because its files or its record could not be written.
var ErrUnwritten = errors.New("the commit cannot be written")

// publish writes a table's next metadata file, and then makes it the current one.
func (c *Catalog) publish(ctx context.Context, record Record, metadata icetable.Metadata, also ...edit) (*Table, error) {
	content, err := json.Marshal(metadata)
	if err != nil {
		return nil, fault.Invalid.New("%w", err)
	}
	record.Version++
	record.MetadataLocation = fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", record.Location, record.Version, uuid.New())
	if err := warehouse.Put(ctx, c.store, record.MetadataLocation, content); err != nil {
		return nil, fmt.Errorf("%w: the metadata of %s: %w", ErrUnwritten, record.Name, explainFull(err))
	}
	saved, err := c.save(&Table{Record: record, Metadata: metadata, JSON: content}, also...)
	if budget.DiskFull(err) && c.lacks(record) {
		// Otherwise each attempt would leave its files behind, in whatever room has been made.
		_ = c.store.Remove(ctx, record.MetadataLocation) // nothing names it, so it can only waste room
		return nil, fmt.Errorf("%w: %w", ErrUnwritten, err)
	}
	return saved, err
}

// lacks reports whether a record whose save failed is certainly not stored. One whose last sync failed may be.
func (c *Catalog) lacks(record Record) bool {
	var stored Record
	_, err := c.get(inTables, keyOf(record.Name), &stored)
	return err == nil && stored.MetadataLocation != record.MetadataLocation
}

// save makes a table's state the current one.
func (c *Catalog) save(t *Table, also ...edit) (*Table, error) {
	if err := c.apply(append(also, edit{inTables, keyOf(t.Name), t.Record})...); err != nil {
		return nil, fmt.Errorf("store %s in the catalog: %w", t.Name, err)
	}
	c.parsed.Store(keyOf(t.Name), t)
	return t, nil
}

// Record gives a table's record.
func (c *Catalog) Record(name ident.Name) (Record, error) {
	record := Record{Name: name}
	found, err := c.get(inTables, keyOf(name), &record)
	if err == nil && !found {
		err = fault.NoTable.New("the table %s does not exist", name)
	}
	return record, err
}

// Load gives a table's current state.
func (c *Catalog) Load(ctx context.Context, name ident.Name) (*Table, error) {
	record, err := c.Record(name)
	if err != nil {
		return nil, err
	}
	known, _ := c.parsed.Load(keyOf(name))
	if t, ok := known.(*Table); ok && t.MetadataLocation == record.MetadataLocation {
		return &Table{Record: record, Metadata: t.Metadata, JSON: t.JSON}, nil
	}
	t := &Table{Record: record}
	if t.JSON, err = warehouse.Get(ctx, c.store, record.MetadataLocation); errors.Is(err, fault.Invalid) {
		return nil, fault.Damaged.New("the table %s lies in %s, outside the warehouse %s: Iceberg's paths are absolute, so put the warehouse back where it was",
			name, record.Location, c.store.Root())
	} else if err != nil {
		return nil, fmt.Errorf("read the metadata of %s: %w", name, err)
	}
	if t.Metadata, err = icetable.ParseMetadataBytes(t.JSON); err != nil {
		return nil, fault.Damaged.New("the file %s is damaged (%w): restore it from a backup", record.MetadataLocation, err)
	}
	c.parsed.LoadOrStore(keyOf(name), t)
	return t, nil
}

// Tables lists a namespace's tables.
func (c *Catalog) Tables(namespace ident.Name) ([]ident.Name, error) {
	return c.children(inTables, namespace)
}

// Streaming lists every streaming table.
func (c *Catalog) Streaming() (records []Record, _ error) {
	err := scan(c, inTables, nil, func(name ident.Name, record Record) {
		if record.Name = name; record.Log != nil {
			records = append(records, record)
		}
	})
	return records, err
}

// Remains is what a dropped table has left to clear away.
type Remains struct {
	UUID      uuid.UUID `json:"uuid"`
	Streaming bool      `json:"streaming"`
	Purge     string    `json:"purge,omitempty"` // the location to delete
}

// Drop removes a table, and notes its remains until Cleared is called.
func (c *Catalog) Drop(name ident.Name, purge bool) error {
	c.names.Lock()
	defer c.names.Unlock()
	defer c.lockTable(name)()
	record, err := c.Record(name)
	if err != nil {
		return err
	}
	remains := Remains{UUID: record.UUID, Streaming: record.Log != nil}
	if purge {
		remains.Purge = record.Location
	}
	defer c.parsed.Delete(keyOf(name))
	return c.apply(edit{in: inTables, key: keyOf(name)}, edit{inDropped, record.UUID.String(), remains})
}

// Remains lists what dropped tables have left. A location that a new table has taken since is not to be purged.
func (c *Catalog) Remains() (all []Remains, _ error) {
	if err := scan(c, inDropped, nil, func(_ ident.Name, r Remains) { all = append(all, r) }); err != nil {
		return nil, err
	}
	for i := range all {
		if _, err := c.claimLocation(uuid.Nil, all[i].Purge); err != nil {
			all[i].Purge = ""
		}
	}
	return all, nil
}

// Cleared forgets a dropped table.
func (c *Catalog) Cleared(r Remains) error { return c.apply(edit{in: inDropped, key: r.UUID.String()}) }
