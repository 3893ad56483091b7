package restapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

// levelSeparator joins a namespace's levels in Iceberg's paths and parameters.
const levelSeparator = "\x1f"

func (s *service) icebergRoutes() []route {
	const namespaces, namespace, table = "/v1/namespaces", "/v1/namespaces/{namespace}", "/v1/namespaces/{namespace}/tables/{table}"
	routes := []route{
		{method: http.MethodGet, pattern: namespaces, handle: s.listNamespaces},
		{method: http.MethodPost, pattern: namespaces, handle: s.createNamespace},
		{method: http.MethodGet, pattern: namespace, handle: named(s.loadNamespace)},
		{method: http.MethodHead, pattern: namespace, handle: named(s.namespaceExists)},
		{method: http.MethodDelete, pattern: namespace, handle: named(s.dropNamespace)},
		{method: http.MethodPost, pattern: namespace + "/properties", handle: named(s.updateNamespace)},
		{method: http.MethodGet, pattern: namespace + "/tables", handle: named(s.listIcebergTables)},
		{method: http.MethodPost, pattern: namespace + "/tables", handle: named(s.createIcebergTable)},
		{method: http.MethodGet, pattern: table, handle: named(s.loadIcebergTable)},
		{method: http.MethodHead, pattern: table, handle: named(s.icebergTableExists)},
		{method: http.MethodPost, pattern: table, handle: named(s.commitIcebergTable)},
		{method: http.MethodDelete, pattern: table, handle: named(s.dropIcebergTable)},
	}
	var endpoints []string
	for _, r := range routes {
		endpoints = append(endpoints, r.method+" "+strings.Replace(r.pattern, "/v1", "/v1/{prefix}", 1))
	}
	return append(routes, route{method: http.MethodGet, pattern: "/v1/config", handle: func(w http.ResponseWriter, _ *http.Request) error {
		return reply(w, http.StatusOK, map[string]any{"defaults": struct{}{}, "overrides": struct{}{}, "endpoints": endpoints})
	}})
}

// named gives a handler the namespace in the path, followed by the table if there is one.
func named(handle func(http.ResponseWriter, *http.Request, ident.Name) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// Some Java versions send a space as a plus. Every client sends a plus as %2B.
		namespace, err := url.QueryUnescape(chi.URLParam(r, "namespace"))
		if err != nil {
			return fault.Invalid.New("%w", err)
		}
		name := ident.Name(strings.Split(namespace, levelSeparator))
		if escaped := chi.URLParam(r, "table"); escaped != "" {
			table, err := url.QueryUnescape(escaped)
			if err != nil {
				return fault.Invalid.New("%w", err)
			}
			name = name.Child(table)
		}
		if err := name.Validate(); err != nil {
			return err
		}
		return handle(w, r, name)
	}
}

type namespaceBody struct {
	Namespace  ident.Name        `json:"namespace"`
	Properties map[string]string `json:"properties"`
}

func (s *service) listNamespaces(w http.ResponseWriter, r *http.Request) error {
	var parent ident.Name
	if text := r.URL.Query().Get("parent"); text != "" {
		parent = strings.Split(text, levelSeparator)
	}
	names, err := s.tables.Catalog.Namespaces(parent)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]any{"namespaces": names})
}

func (s *service) createNamespace(w http.ResponseWriter, r *http.Request) (err error) {
	var body namespaceBody
	if err := readDocument(w, r, &body, false); err != nil {
		return err
	}
	if body.Properties, err = s.tables.Catalog.CreateNamespace(body.Namespace, body.Properties); err != nil {
		return err
	}
	return reply(w, http.StatusOK, body)
}

func (s *service) loadNamespace(w http.ResponseWriter, _ *http.Request, name ident.Name) error {
	properties, err := s.tables.Catalog.Namespace(name)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, namespaceBody{name, properties})
}

func (s *service) namespaceExists(w http.ResponseWriter, _ *http.Request, name ident.Name) error {
	_, err := s.tables.Catalog.Namespace(name)
	return noContent(w, err)
}

func (s *service) dropNamespace(w http.ResponseWriter, _ *http.Request, name ident.Name) error {
	return noContent(w, s.tables.Catalog.DropNamespace(name))
}

func (s *service) updateNamespace(w http.ResponseWriter, r *http.Request, name ident.Name) error {
	var body struct {
		Removals []string          `json:"removals"`
		Updates  map[string]string `json:"updates"`
	}
	if err := readDocument(w, r, &body, false); err != nil {
		return err
	}
	for _, key := range body.Removals {
		if _, both := body.Updates[key]; both {
			return fault.Unprocessable.New("the property %q is both updated and removed", key)
		}
	}
	result := map[string][]string{"updated": {}, "removed": {}, "missing": {}}
	err := s.tables.Catalog.UpdateNamespace(name, func(properties map[string]string) {
		for _, key := range slices.Compact(slices.Sorted(slices.Values(body.Removals))) {
			outcome := "missing"
			if _, present := properties[key]; present {
				outcome = "removed"
			}
			delete(properties, key)
			result[outcome] = append(result[outcome], key)
		}
		for key, value := range body.Updates {
			properties[key], result["updated"] = value, append(result["updated"], key)
		}
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, result)
}
