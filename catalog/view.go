package catalog

import (
	"context"
	"encoding/json"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
	"github.com/frazildb/frazil/internal/view"
)

// A View is one state of a view.
type View struct {
	Record
	JSON json.RawMessage // the metadata file
}

// A ViewProposal is a view that does not exist yet.
type ViewProposal struct {
	Schema     *iceberg.Schema   `json:"schema"`
	Version    *view.Version     `json:"view-version"`
	Properties map[string]string `json:"properties"`
	Location   string            `json:"location"` // empty for the default
}

// CreateView stores a new view.
func (c *Catalog) CreateView(ctx context.Context, name ident.Name, p ViewProposal) (*View, error) {
	defer c.lock(name)()
	if err := c.checkAbsent(KindView, name); err != nil {
		return nil, err
	}
	id := uuid.New()
	location, err := c.place(name, id, p.Location)
	if err != nil {
		return nil, err
	}
	metadata, err := view.New(id, location, p.Schema, p.Version, p.Properties)
	if err != nil {
		return nil, fault.Invalid.New("%w", err)
	}
	d, err := c.draftView(nil, Record{Name: name}, metadata)
	if err != nil {
		return nil, err
	}
	return c.publishView(ctx, d)
}

// RegisterView adds a view whose metadata file exists.
func (c *Catalog) RegisterView(ctx context.Context, name ident.Name, file string) (*View, error) {
	defer c.lock(name)()
	if err := c.checkAbsent(KindView, name); err != nil {
		return nil, err
	}
	content, err := c.readOffered(ctx, file)
	if err != nil {
		return nil, err
	}
	metadata, err := view.Parse(content)
	if err != nil {
		return nil, fault.Invalid.New("%s is not a view's metadata: %w", file, err)
	}
	d, err := c.draftView(nil, Record{Name: name, Version: versionOf(file)}, metadata)
	if err != nil {
		return nil, err
	}
	c.adopt(d, file, content)
	return c.publishView(ctx, d)
}

// LoadView gives a view's current state.
func (c *Catalog) LoadView(ctx context.Context, name ident.Name) (*View, error) {
	record, err := c.Find(KindView, name)
	if err != nil {
		return nil, err
	}
	return c.ReadView(ctx, record)
}

// ReadView gives the state that a record names, although its view may have changed or been dropped since.
func (c *Catalog) ReadView(ctx context.Context, record Record) (*View, error) {
	v, _, err := c.readView(ctx, record)
	return v, err
}

func (c *Catalog) readView(ctx context.Context, record Record) (*View, *view.Metadata, error) {
	content, err := c.readCurrent(ctx, record)
	if err != nil {
		return nil, nil, err
	}
	metadata, err := view.Parse(content)
	if err != nil {
		return nil, nil, errDamaged(record, err)
	}
	return &View{record, content}, metadata, nil
}

// CommitView changes a view.
func (c *Catalog) CommitView(ctx context.Context, name ident.Name, commit view.Commit) (*View, error) {
	defer c.lock(name)()
	record, err := c.Find(KindView, name)
	if err != nil {
		return nil, err
	}
	for _, r := range commit.Requirements {
		if r.Type != view.AssertUUID || r.UUID == nil {
			return nil, fault.Invalid.New("the requirement %q is unknown to views, or lacks its uuid", r.Type)
		} else if *r.UUID != record.UUID {
			return nil, fault.Conflict.New("Requirement failed: view UUID does not match: expected %s, found %s", r.UUID, record.UUID)
		}
	}
	current, metadata, err := c.readView(ctx, record)
	if err != nil || len(commit.Updates) == 0 {
		return current, err
	}
	if err := metadata.Apply(commit.Updates); err != nil {
		return nil, fault.Invalid.New("%w", err)
	}
	d, err := c.draftView(&record, record, metadata)
	if err != nil {
		return nil, err
	}
	return c.publishView(ctx, d)
}

func (c *Catalog) draftView(before *Record, record Record, metadata *view.Metadata) (*draft, error) {
	content, err := json.Marshal(metadata)
	if err != nil {
		return nil, fault.Invalid.New("%w", err)
	}
	if err := checkInts(content); err != nil {
		return nil, err
	}
	record.Kind, record.UUID = KindView, metadata.UUID
	return c.newDraft(before, record, metadata.Location, metadata.Properties, content)
}

func (c *Catalog) publishView(ctx context.Context, d *draft) (*View, error) {
	if err := c.publish(ctx, d); err != nil {
		return nil, err
	}
	return &View{d.Record, d.content}, nil
}
