package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

// LocationProperty is the property of a namespace that names its folder.
const LocationProperty = "location"

const maxProperties = 256 << 10 // bytes, of one namespace

type namespaceRecord struct {
	Properties map[string]string `json:"properties"`
	Folder     string            `json:"folder"` // where its tables and views go unless they say otherwise; resolved
}

// CreateNamespace creates a namespace and any missing parents, and returns its properties.
func (c *Catalog) CreateNamespace(ctx context.Context, name ident.Name, properties map[string]string) (map[string]string, error) {
	if err := name.Validate(); err != nil {
		return nil, err
	}
	c.names.Lock()
	defer c.names.Unlock()
	edits, err := c.missingNamespaces(name)
	if err != nil {
		return nil, err
	}
	if len(edits) == 0 {
		return nil, fault.Exists.New("Namespace already exists: %s", name)
	}
	record := edits[0].value.(*namespaceRecord)
	if err := c.setProperties(record, properties); err != nil {
		return nil, err
	}
	return record.Properties, c.conclude(ctx, record.Properties, edits...)
}

// missingNamespaces gives the edits that create a namespace and its parents, as far as they are missing.
func (c *Catalog) missingNamespaces(name ident.Name) (edits []edit, _ error) {
	for ; len(name) > 0; name = name.Parent() {
		if found, err := c.get(inNamespaces, keyOf(name), &struct{}{}); found || err != nil {
			return edits, err
		}
		folder, err := c.defaultFolder(name)
		if err != nil {
			return nil, err
		}
		// StarRocks will not drop a namespace that has no location.
		edits = append(edits, edit{inNamespaces, keyOf(name), &namespaceRecord{map[string]string{LocationProperty: folder}, folder}})
	}
	return edits, nil
}

// setProperties edits a record, whose folder follows its location.
func (c *Catalog) setProperties(record *namespaceRecord, properties map[string]string) error {
	maps.Copy(record.Properties, properties)
	size := 0
	for name, value := range record.Properties {
		size += len(name) + len(value)
	}
	if size > maxProperties {
		return fault.Invalid.New("a namespace's properties may take %d KiB, and these take %d bytes", maxProperties>>10, size)
	}
	location, moved := properties[LocationProperty]
	if !moved {
		return nil
	}
	// The warehouse's own root may be a namespace's folder, though it is no table's location.
	const child = "/table"
	resolved, err := c.resolve(strings.TrimRight(location, "/") + child)
	if err != nil {
		return fault.Invalid.New("no table could lie in the namespace's location: %w", err)
	}
	record.Folder = strings.TrimSuffix(resolved, child)
	taken, err := c.taken(record.Folder, uuid.Nil, false)
	if taken {
		return fault.Invalid.New("the location %s lies inside that of a table or view", location)
	}
	return err
}

func (c *Catalog) namespace(name ident.Name) (record namespaceRecord, _ error) {
	found, err := c.get(inNamespaces, keyOf(name), &record)
	if err == nil && !found {
		err = fault.NoNamespace.New("Namespace does not exist: %s", name)
	}
	return record, err
}

// Namespace gives a namespace's properties.
func (c *Catalog) Namespace(name ident.Name) (map[string]string, error) {
	record, err := c.namespace(name)
	return record.Properties, err
}

// Namespaces lists the namespaces directly below parent, which may be empty, in the order of their names' bytes.
func (c *Catalog) Namespaces(parent ident.Name) ([]ident.Name, error) {
	return c.children(inNamespaces, parent)
}

// UpdateNamespace removes and sets a namespace's properties, and tells which of the removals it had.
func (c *Catalog) UpdateNamespace(ctx context.Context, name ident.Name, removals []string, updates map[string]string) (removed []string, _ error) {
	c.names.Lock()
	defer c.names.Unlock()
	record, err := c.namespace(name)
	if err != nil {
		return nil, err
	}
	removed = []string{}
	for _, property := range slices.Sorted(slices.Values(removals)) {
		if _, had := record.Properties[property]; had {
			delete(record.Properties, property)
			removed = append(removed, property)
		}
	}
	if slices.Contains(removed, LocationProperty) {
		if record.Folder, err = c.defaultFolder(name); err != nil {
			return nil, err
		}
	}
	if err := c.setProperties(&record, updates); err != nil {
		return nil, err
	}
	return removed, c.conclude(ctx, removed, edit{inNamespaces, keyOf(name), record})
}

// DropNamespace removes an empty namespace.
func (c *Catalog) DropNamespace(ctx context.Context, name ident.Name) error {
	c.names.Lock()
	defer c.names.Unlock()
	for _, in := range []string{inTables, inViews, inNamespaces} {
		inside, err := c.children(in, name)
		if err != nil {
			return err
		}
		if len(inside) > 0 {
			return fault.NotEmpty.New("the namespace %s is not empty: drop %s first", name, inside[0])
		}
	}
	return c.conclude(ctx, nil, edit{in: inNamespaces, key: keyOf(name)})
}
