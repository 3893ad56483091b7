package restapi

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/auth"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

const defaultPageSize = 1000

func (s *service) listNamespaces(w http.ResponseWriter, r *http.Request) error {
	var parent ident.Name
	if text := r.URL.Query().Get("parent"); text != "" {
		parent = strings.Split(text, levelSeparator)
	}
	if err := sees(r, parent); err != nil {
		return err
	}
	names, err := s.tables.Catalog.Namespaces(parent)
	if err != nil {
		return err
	}
	names, next, err := page(r, slices.DeleteFunc(names, func(name ident.Name) bool { return !visitOf(r).Sees(name) }))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]any{"namespaces": names, "next-page-token": next})
}

func (s *service) list(kind catalog.Kind) namedHandler {
	return func(w http.ResponseWriter, r *http.Request, namespace ident.Name) error {
		names, err := s.tables.Catalog.List(kind, namespace)
		if err != nil {
			return err
		}
		names, next, err := page(r, slices.DeleteFunc(names, func(name ident.Name) bool { return !visitOf(r).May(auth.Read, auth.Table(name)) }))
		if err != nil {
			return err
		}
		identifiers := make([]identifier, len(names))
		for i, name := range names {
			identifiers[i] = identifier{namespace, name.Last()}
		}
		return reply(w, http.StatusOK, map[string]any{"identifiers": identifiers, "next-page-token": next})
	}
}

// page cuts the page that a request asks for out of sorted siblings, and gives the token of the next, if there is one.
// A token is the last name given, so creates and drops between two pages make no other name repeat or go missing.
func page(r *http.Request, names []ident.Name) (_ []ident.Name, next *string, _ error) {
	query, size := r.URL.Query(), defaultPageSize
	if query.Has("pageSize") {
		var err error
		if size, err = strconv.Atoi(query.Get("pageSize")); err != nil || size < 1 {
			return nil, nil, fault.Invalid.New("pageSize must be a positive number, not %q", query.Get("pageSize"))
		}
	}
	if !query.Has("pageToken") { // the client may know nothing of pages
		return names, nil, nil
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("pageToken"))
	if err != nil {
		return nil, nil, fault.Invalid.New("pageToken must be empty, or the next-page-token of an earlier page")
	}
	if names = slices.DeleteFunc(names, func(name ident.Name) bool { return name.Last() <= string(after) }); len(names) <= size {
		return names, nil, nil
	}
	return names[:size], new(base64.RawURLEncoding.EncodeToString([]byte(names[size-1].Last()))), nil
}
