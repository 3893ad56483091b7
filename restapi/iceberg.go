package restapi

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

// levelSeparator joins a namespace's levels in Iceberg's paths and parameters.
const levelSeparator = "\x1f"

func (s *service) icebergRoutes() []route {
	const namespaces, namespace = "/v1/namespaces", "/v1/namespaces/{namespace}"
	const table, view = namespace + "/tables/{table}", namespace + "/views/{view}"
	routes := []route{
		{method: http.MethodGet, pattern: namespaces, handle: s.listNamespaces},
		{method: http.MethodPost, pattern: namespaces, handle: s.createNamespace},
		{method: http.MethodGet, pattern: namespace, handle: named(s.loadNamespace)},
		{method: http.MethodHead, pattern: namespace, handle: named(s.namespaceExists)},
		{method: http.MethodDelete, pattern: namespace, handle: named(s.dropNamespace)},
		{method: http.MethodPost, pattern: namespace + "/properties", handle: named(s.updateNamespace)},

		{method: http.MethodGet, pattern: namespace + "/tables", handle: named(s.list(catalog.KindTable))},
		{method: http.MethodPost, pattern: namespace + "/tables", handle: named(s.createIcebergTable)},
		{method: http.MethodPost, pattern: namespace + "/register", handle: named(s.registerTable)},
		{method: http.MethodGet, pattern: table, handle: named(s.loadIcebergTable)},
		{method: http.MethodHead, pattern: table, handle: named(s.exists(catalog.KindTable))},
		{method: http.MethodPost, pattern: table, handle: named(s.commitIcebergTable)},
		{method: http.MethodDelete, pattern: table, handle: named(s.dropIcebergTable)},
		{method: http.MethodPost, pattern: table + "/unregister", handle: named(s.unregisterTable)},
		{method: http.MethodPost, pattern: table + "/metrics", handle: named(s.reportMetrics)},
		{method: http.MethodPost, pattern: "/v1/tables/rename", handle: s.renameTable},
		{method: http.MethodPost, pattern: "/v1/transactions/commit", handle: s.commitTransaction},

		{method: http.MethodGet, pattern: namespace + "/views", handle: named(s.list(catalog.KindView))},
		{method: http.MethodPost, pattern: namespace + "/views", handle: named(s.createView)},
		{method: http.MethodPost, pattern: namespace + "/register-view", handle: named(s.registerView)},
		{method: http.MethodGet, pattern: view, handle: named(s.loadView)},
		{method: http.MethodHead, pattern: view, handle: named(s.exists(catalog.KindView))},
		{method: http.MethodPost, pattern: view, handle: named(s.replaceView)},
		{method: http.MethodDelete, pattern: view, handle: named(s.dropView)},
		{method: http.MethodPost, pattern: "/v1/views/rename", handle: s.renameView},
	}
	var endpoints []string
	for i, r := range routes {
		endpoints = append(endpoints, r.method+" "+strings.Replace(r.pattern, "/v1", "/v1/{prefix}", 1))
		routes[i].handle = digested(r.handle)
	}
	return append(routes, route{method: http.MethodGet, pattern: "/v1/config", handle: func(w http.ResponseWriter, _ *http.Request) error {
		return reply(w, http.StatusOK, map[string]any{
			"defaults": struct{}{}, "overrides": struct{}{}, "endpoints": endpoints,
			"idempotency-key-lifetime": fmt.Sprintf("PT%.0fM", catalog.KeyLifetime.Minutes()),
		})
	}})
}

type namedHandler func(http.ResponseWriter, *http.Request, ident.Name) error

// named gives a handler the namespace in the path, followed by the table or view if there is one.
func named(handle namedHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// Some Java versions send a space as a plus. Every client sends a plus as %2B.
		namespace, err := url.QueryUnescape(chi.URLParam(r, "namespace"))
		if err != nil {
			return fault.Invalid.New("%w", err)
		}
		name := ident.Name(strings.Split(namespace, levelSeparator))
		if escaped := chi.URLParam(r, "table") + chi.URLParam(r, "view"); escaped != "" {
			last, err := url.QueryUnescape(escaped)
			if err != nil {
				return fault.Invalid.New("%w", err)
			}
			name = name.Child(last)
		}
		if err := name.Validate(); err != nil {
			return err
		}
		return handle(w, r, name)
	}
}

// An identifier is the name of a table or view in a body.
type identifier struct {
	Namespace ident.Name `json:"namespace"`
	Name      string     `json:"name"`
}

func (id identifier) parse() (ident.Name, error) {
	if len(id.Namespace) == 0 {
		return nil, fault.NoNamespace.New("Namespace does not exist: the identifier %q has none", id.Name)
	}
	name := id.Namespace.Child(id.Name)
	return name, name.Validate()
}

// readRename reads the body of a rename, of a table or a view.
func readRename(w http.ResponseWriter, r *http.Request) (from, to ident.Name, err error) {
	var body struct {
		Source      *identifier `json:"source"`
		Destination *identifier `json:"destination"`
	}
	if err := readDocument(w, r, &body, false); err != nil {
		return nil, nil, err
	}
	if body.Source == nil || body.Destination == nil {
		return nil, nil, fault.Invalid.New("a rename needs a source and a destination")
	}
	if from, err = body.Source.parse(); err == nil {
		to, err = body.Destination.parse()
	}
	return from, to, err
}

func (s *service) exists(kind catalog.Kind) namedHandler {
	return func(w http.ResponseWriter, _ *http.Request, name ident.Name) error {
		_, err := s.tables.Catalog.Find(kind, name)
		return noContent(w, err)
	}
}
