package restapi

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/catalog"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/ident"
)

func (s *service) listIcebergTables(w http.ResponseWriter, _ *http.Request, namespace ident.Name) error {
	names, err := s.tables.Catalog.Tables(namespace)
	if err != nil {
		return err
	}
	identifiers := make([]map[string]any, len(names))
	for i, name := range names {
		identifiers[i] = map[string]any{"namespace": namespace, "name": name.Last()}
	}
	return reply(w, http.StatusOK, map[string]any{"identifiers": identifiers})
}

func (s *service) createIcebergTable(w http.ResponseWriter, r *http.Request, namespace ident.Name) error {
	var body struct {
		Name       string                        `json:"name"`
		Location   string                        `json:"location"`
		Schema     *iceberg.Schema               `json:"schema"`
		Spec       *iceberg.UnboundPartitionSpec `json:"partition-spec"`
		Order      *icetable.UnboundSortOrder    `json:"write-order"`
		Stage      bool                          `json:"stage-create"`
		Properties iceberg.Properties            `json:"properties"`
	}
	if err := readDocument(w, r, &body, false); err != nil {
		return err
	}
	if body.Schema == nil {
		return fault.Invalid.New("a table needs a schema")
	}
	if _, err := s.tables.Catalog.Namespace(namespace); err != nil {
		return err
	}
	p := catalog.Proposal{Schema: body.Schema, Order: icetable.UnsortedSortOrder, Properties: body.Properties, Location: body.Location}
	if body.Spec != nil {
		p.Spec = body.Spec.PartitionSpec
	}
	if body.Order != nil {
		p.Order = body.Order.SortOrder
	}
	if body.Stage {
		metadata, err := s.tables.Stage(namespace.Child(body.Name), p)
		if err != nil {
			return err
		}
		return reply(w, http.StatusOK, map[string]any{"metadata": metadata})
	}
	created, err := s.tables.Create(r.Context(), namespace.Child(body.Name), p)
	return replyTable(w, created, err)
}

func (s *service) loadIcebergTable(w http.ResponseWriter, r *http.Request, name ident.Name) error {
	t, err := s.tables.Catalog.Load(r.Context(), name)
	if err == nil && r.Header.Get("If-None-Match") == etag(t) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return replyTable(w, t, err)
}

func (s *service) icebergTableExists(w http.ResponseWriter, _ *http.Request, name ident.Name) error {
	_, err := s.tables.Catalog.Record(name)
	return noContent(w, err)
}

func (s *service) commitIcebergTable(w http.ResponseWriter, r *http.Request, name ident.Name) error {
	var commit catalog.Commit
	if err := readDocument(w, r, &commit, false); err != nil {
		return err
	}
	committed, err := s.tables.Commit(r.Context(), name, commit)
	return replyTable(w, committed, err)
}

func (s *service) dropIcebergTable(w http.ResponseWriter, r *http.Request, name ident.Name) error {
	purge, err := boolParameter(r, "purgeRequested")
	if err != nil {
		return err
	}
	return noContent(w, s.tables.Drop(r.Context(), name, purge))
}

func etag(t *catalog.Table) string { return fmt.Sprintf(`"%s-%d"`, t.UUID, t.Version) }

// replyTable answers with a table's metadata file as it is, unless there is an error.
func replyTable(w http.ResponseWriter, t *catalog.Table, err error) error {
	if err != nil {
		return err
	}
	location, err := json.Marshal(t.MetadataLocation)
	if err != nil {
		return err
	}
	w.Header().Set("ETag", etag(t))
	replyJSON(w, http.StatusOK, fmt.Appendf(nil, `{"metadata-location":%s,"metadata":%s}`, location, t.JSON))
	return nil
}
