package catalog

import (
	"maps"
	"strings"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

type namespaceRecord struct {
	Properties map[string]string `json:"properties"`
}

// CreateNamespace creates a namespace and any missing parents, and returns its properties.
func (c *Catalog) CreateNamespace(name ident.Name, properties map[string]string) (map[string]string, error) {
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
		return nil, fault.Exists.New("the namespace %s already exists", name)
	}
	stored := edits[0].value.(namespaceRecord).Properties
	maps.Copy(stored, properties)
	return stored, c.apply(edits...)
}

// missingNamespaces gives the edits that create a namespace and its parents, as far as they are missing.
func (c *Catalog) missingNamespaces(name ident.Name) (edits []edit, _ error) {
	for ; len(name) > 0; name = name.Parent() {
		if found, err := c.get(inNamespaces, keyOf(name), &struct{}{}); found || err != nil {
			return edits, err
		}
		// StarRocks will not drop a namespace that has no location.
		edits = append(edits, edit{inNamespaces, keyOf(name), namespaceRecord{map[string]string{"location": c.folderOf(name)}}})
	}
	return edits, nil
}

// folderOf is where a namespace's tables go. Two namespaces may share it, since each table has its UUID in its own.
func (c *Catalog) folderOf(namespace ident.Name) string {
	return c.store.Root() + "/" + pathSafe(strings.Join(namespace, "-"))
}

// pathSafe keeps enough of a name for a person to recognise, and nothing that a path or URI could misread.
func pathSafe(name string) string {
	safe := strings.Map(func(c rune) rune {
		if c == '-' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') {
			return c
		}
		return '_'
	}, name)
	return safe[:min(len(safe), 64)]
}

// Namespace gives a namespace's properties.
func (c *Catalog) Namespace(name ident.Name) (map[string]string, error) {
	var record namespaceRecord
	found, err := c.get(inNamespaces, keyOf(name), &record)
	if err == nil && !found {
		err = fault.NoNamespace.New("the namespace %s does not exist", name)
	}
	return record.Properties, err
}

// Namespaces lists the namespaces directly below parent, which may be empty.
func (c *Catalog) Namespaces(parent ident.Name) ([]ident.Name, error) {
	return c.children(inNamespaces, parent)
}

// UpdateNamespace lets change edit a namespace's properties.
func (c *Catalog) UpdateNamespace(name ident.Name, change func(properties map[string]string)) error {
	c.names.Lock()
	defer c.names.Unlock()
	properties, err := c.Namespace(name)
	if err != nil {
		return err
	}
	change(properties)
	return c.apply(edit{inNamespaces, keyOf(name), namespaceRecord{properties}})
}

// DropNamespace removes an empty namespace.
func (c *Catalog) DropNamespace(name ident.Name) error {
	c.names.Lock()
	defer c.names.Unlock()
	for _, in := range []string{inTables, inNamespaces} {
		inside, err := c.children(in, name)
		if err != nil {
			return err
		}
		if len(inside) > 0 {
			return fault.NotEmpty.New("the namespace %s is not empty: drop %s first", name, inside[0])
		}
	}
	return c.apply(edit{in: inNamespaces, key: keyOf(name)})
}
