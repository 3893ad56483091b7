package restapi

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/auth"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

// seesNamespace is the rule for a namespace that leads to anything that the caller may read.
func seesNamespace(r *http.Request) error {
	name, err := icebergName(r)
	if err != nil {
		return cmp.Or(signedIn(r), err)
	}
	return sees(r, name)
}

func sees(r *http.Request, namespace ident.Name) error {
	if len(namespace) == 0 || visitOf(r).Sees(namespace) {
		return signedIn(r)
	}
	return need(r, auth.Read, auth.Namespace(namespace))
}

// readsTable is the rule for loading a table or view. An engine that is asked for a.t.snapshots or a.t.branch_b first
// looks for a table in the namespace a.t, and turns to the table a.t only if it hears that there is none.
func readsTable(r *http.Request) error {
	err := onPath(auth.Read, auth.Table, icebergName)(r)
	if name, _ := icebergName(r); errors.Is(err, fault.Forbidden) && len(name) > 2 && visitOf(r).May(auth.Read, auth.Table(name.Parent())) {
		return fault.NoTable.New("the table %s does not exist, or %s may not read it", name, visitOf(r).Name)
	}
	return err
}

// mayPlace allows a table or view in a namespace at a location, which is empty for the default. Its creator can read
// whatever files lie there, so only the catalog's admin may choose one outside the namespace's own folder.
func (s *service) mayPlace(r *http.Request, name ident.Name, location string) error {
	if err := need(r, auth.Write, auth.Namespace(name.Parent())); err != nil {
		return err
	}
	if location == "" {
		return nil
	}
	return s.mayChoose(r, location, name.Parent())
}

// mayLocate allows the properties that a namespace is given. Its location becomes its own folder, so that must lie where
// the caller could place a table already: in the present folder, or in the parent's.
func (s *service) mayLocate(r *http.Request, namespace ident.Name, properties map[string]string) error {
	location, moves := properties[catalog.LocationProperty]
	if !moves {
		return nil
	}
	if err := namespace.Validate(); err != nil {
		return err
	}
	if len(namespace) > 1 && location != "" && s.mayPlace(r, namespace, location) == nil {
		return nil
	}
	return s.mayChoose(r, location, namespace)
}

func (s *service) mayChoose(r *http.Request, location string, namespace ident.Name) error {
	lacking := catalogAdmin(r)
	if lacking == nil {
		return nil
	}
	if inside, err := s.tables.Catalog.InFolderOf(namespace, location); inside || err != nil {
		return err
	}
	return fault.Forbidden.New("%w, to choose a location outside the folder of the namespace %s", lacking, namespace)
}

// mayCommit allows a change to a table.
func (s *service) mayCommit(r *http.Request, change catalog.Change) error {
	var actions []string
	for _, u := range change.Commit.Updates {
		actions = append(actions, u.Action())
	}
	note(r, "name", change.Name.String())
	note(r, "updates", actions)
	err, locations := need(r, auth.Write, auth.Table(change.Name)), change.Commit.Locations()
	if change.Commit.Creates() {
		locations = append(locations, "")
	}
	for i := 0; i < len(locations) && err == nil; i++ {
		err = s.mayPlace(r, change.Name, locations[i])
	}
	return err
}

func mayRename(r *http.Request, from, to ident.Name) error {
	note(r, "name", from.String())
	note(r, "to", to.String())
	if err := need(r, auth.Admin, auth.Table(from)); err != nil {
		return err
	}
	return need(r, auth.Write, auth.Namespace(to.Parent()))
}
