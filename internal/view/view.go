// Package view reads and changes the metadata of Iceberg views.
//
// It stands in for iceberg-go's builder, which cannot replace a view with a definition that it had before, and refuses
// representations other than SQL.
package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

const formatVersion = 1

// Metadata is the content of a view's metadata file.
type Metadata struct {
	UUID          uuid.UUID          `json:"view-uuid"`
	FormatVersion int                `json:"format-version"`
	Location      string             `json:"location"`
	Properties    iceberg.Properties `json:"properties"`
	Schemas       []*iceberg.Schema  `json:"schemas"`
	Current       int                `json:"current-version-id"`
	Versions      []Version          `json:"versions"`
	Log           []logEntry         `json:"version-log"`
}

type logEntry struct {
	TimestampMs int64 `json:"timestamp-ms"`
	Version     int   `json:"version-id"`
}

// A Version is one definition of a view.
type Version struct {
	ID               int               `json:"version-id"`
	TimestampMs      int64             `json:"timestamp-ms"`
	Schema           int               `json:"schema-id"`
	Summary          map[string]string `json:"summary"`
	Representations  []map[string]any  `json:"representations"`
	DefaultCatalog   *string           `json:"default-catalog,omitempty"`
	DefaultNamespace []string          `json:"default-namespace"`
}

// New makes a view's first metadata.
func New(id uuid.UUID, location string, schema *iceberg.Schema, version *Version, properties map[string]string) (*Metadata, error) {
	if schema == nil || version == nil {
		return nil, errors.New("a view needs a schema and a view-version")
	}
	first := *version
	first.Schema = lastAdded
	m := &Metadata{UUID: id, FormatVersion: formatVersion, Location: location, Properties: iceberg.Properties{}}
	maps.Copy(m.Properties, properties)
	return m, m.Apply([]Update{
		{Action: addSchema, Schema: schema}, {Action: addVersion, Version: &first}, {Action: setCurrent, VersionID: new(lastAdded)},
	})
}

// Parse reads a metadata file.
func Parse(content []byte) (*Metadata, error) {
	m := &Metadata{}
	if err := json.Unmarshal(content, m); err != nil {
		return nil, err
	}
	if m.Properties == nil {
		m.Properties = iceberg.Properties{}
	}
	switch {
	case m.UUID == uuid.Nil || m.Location == "":
		return nil, errors.New("it lacks view-uuid or location")
	case m.FormatVersion != formatVersion:
		return nil, fmt.Errorf("views have format version %d, not %d", formatVersion, m.FormatVersion)
	case slices.Contains(m.Schemas, nil):
		return nil, errors.New("a schema is null")
	case m.version(m.Current) == nil:
		return nil, fmt.Errorf("it lacks its current version, %d", m.Current)
	}
	for _, v := range m.Versions {
		if err := m.check(v); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *Metadata) version(id int) *Version {
	if i := slices.IndexFunc(m.Versions, func(v Version) bool { return v.ID == id }); i >= 0 {
		return &m.Versions[i]
	}
	return nil
}

// check refuses a version that engines could not read.
func (m *Metadata) check(v Version) error {
	switch {
	case !slices.ContainsFunc(m.Schemas, func(s *iceberg.Schema) bool { return s.ID == v.Schema }):
		return fmt.Errorf("version %d has the unknown schema %d", v.ID, v.Schema)
	case len(v.Representations) == 0 || v.DefaultNamespace == nil || v.Summary == nil:
		return fmt.Errorf("version %d needs representations, a default-namespace and a summary", v.ID)
	}
	for _, r := range v.Representations {
		if kind := text(r, "type"); kind == "" || (kind == "sql" && (text(r, "sql") == "" || text(r, "dialect") == "")) {
			return errors.New("a representation needs a type, and one of the type sql needs sql and a dialect")
		}
	}
	dialects := v.dialects()
	for i, dialect := range dialects {
		if slices.Contains(dialects[:i], dialect) {
			return fmt.Errorf("%s: Cannot add multiple queries for dialect %s", "Invalid view version", dialect) // Java's words
		}
	}
	return nil
}

func (v Version) dialects() (dialects []string) {
	for _, r := range v.Representations {
		if text(r, "type") == "sql" {
			dialects = append(dialects, strings.ToLower(text(r, "dialect")))
		}
	}
	return dialects
}

// same reports whether two versions differ only in their ids and times.
func (v Version) same(other Version) bool {
	v.ID, v.TimestampMs = other.ID, other.TimestampMs
	return reflect.DeepEqual(v, other)
}

func text(object map[string]any, field string) string {
	value, _ := object[field].(string)
	return value
}
