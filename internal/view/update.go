package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

const (
	addSchema  = "add-schema"
	addVersion = "add-view-version"
	setCurrent = "set-current-view-version"

	// lastAdded stands for the id of the schema or version that the same commit added last.
	lastAdded = -1

	historySize        = "version.history.num-entries"
	defaultHistorySize = "10"
	mayDropDialect     = "replace.drop-dialect.allowed"
)

// A Commit is Iceberg's conditional change to a view.
type Commit struct {
	Requirements []Requirement `json:"requirements"`
	Updates      []Update      `json:"updates"`
}

// AssertUUID is the only type of Requirement.
const AssertUUID = "assert-view-uuid"

// A Requirement is a condition of a commit.
type Requirement struct {
	Type string     `json:"type"`
	UUID *uuid.UUID `json:"uuid"`
}

// An Update has an action, and the one field that goes with it.
type Update struct {
	Action        string            `json:"action"`
	UUID          *uuid.UUID        `json:"uuid"`
	FormatVersion *int              `json:"format-version"`
	Schema        *iceberg.Schema   `json:"schema"`
	Location      string            `json:"location"`
	Updates       map[string]string `json:"updates"`
	Removals      []string          `json:"removals"`
	Version       *Version          `json:"view-version"`
	VersionID     *int              `json:"view-version-id"`
}

// A change is a commit part of the way through its updates.
type change struct {
	*Metadata
	lastSchema int
	added      []int // versions
}

// Apply changes the metadata in place. After an error it is of no use.
func (m *Metadata) Apply(updates []Update) error {
	var dialects []string
	if current := m.version(m.Current); current != nil {
		dialects = current.dialects()
	}
	c := change{Metadata: m, lastSchema: lastAdded}
	for _, u := range updates {
		if err := c.apply(u); err != nil {
			return err
		}
	}
	for _, dialect := range dialects {
		if !slices.Contains(m.version(m.Current).dialects(), dialect) && !m.Properties.GetBool(mayDropDialect, false) {
			return fmt.Errorf("the view would lose its query in the dialect %s: keep one, or set %s to true", dialect, mayDropDialect)
		}
	}
	return c.expire()
}

func (c *change) apply(u Update) error {
	switch {
	case u.Action == "assign-uuid" && u.UUID != nil:
		if *u.UUID != c.UUID {
			return fmt.Errorf("the view's UUID is %s, and cannot change", c.UUID)
		}
	case u.Action == "upgrade-format-version" && u.FormatVersion != nil:
		if *u.FormatVersion != formatVersion {
			return fmt.Errorf("views have format version %d, not %d", formatVersion, *u.FormatVersion)
		}
	case u.Action == "set-location" && u.Location != "":
		c.Location = u.Location
	case u.Action == "set-properties" && u.Updates != nil:
		maps.Copy(c.Properties, u.Updates)
	case u.Action == "remove-properties" && u.Removals != nil:
		for _, name := range u.Removals {
			delete(c.Properties, name)
		}
	case u.Action == addSchema && u.Schema != nil:
		c.addSchema(u.Schema)
	case u.Action == addVersion && u.Version != nil:
		return c.addVersion(*u.Version)
	case u.Action == setCurrent && u.VersionID != nil:
		return c.setCurrent(*u.VersionID)
	default:
		return fmt.Errorf("the update %q is unknown to views, or lacks its field", u.Action)
	}
	return nil
}

func (c *change) addSchema(schema *iceberg.Schema) {
	id := 0
	for _, known := range c.Schemas {
		if known.Equals(schema) {
			c.lastSchema = known.ID
			return
		}
		id = max(id, known.ID+1)
	}
	c.Schemas, c.lastSchema = append(c.Schemas, iceberg.NewSchemaWithIdentifiers(id, schema.IdentifierFieldIDs, schema.Fields()...)), id
}

func (c *change) addVersion(v Version) error {
	if v.Schema == lastAdded {
		v.Schema = c.lastSchema
	}
	if err := c.check(v); err != nil {
		return err
	}
	v.ID = max(v.ID, 1)
	for _, known := range c.Versions {
		if known.same(v) {
			c.added = append(c.added, known.ID)
			return nil
		}
		v.ID = max(v.ID, known.ID+1)
	}
	c.Versions, c.added = append(c.Versions, v), append(c.added, v.ID)
	return nil
}

func (c *change) setCurrent(id int) error {
	if id == lastAdded && len(c.added) > 0 {
		id = c.added[len(c.added)-1]
	}
	v := c.version(id)
	if v == nil {
		return fmt.Errorf("the view has no version %d", id)
	}
	if id == c.Current {
		return nil
	}
	entry := logEntry{TimestampMs: v.TimestampMs, Version: id}
	if !slices.Contains(c.added, id) || slices.ContainsFunc(c.Log, func(e logEntry) bool { return e.Version == id }) {
		entry.TimestampMs = time.Now().UnixMilli() // an old version comes back
	}
	c.Current, c.Log = id, append(c.Log, entry)
	return nil
}

// expire drops the oldest versions beyond the history's size, and the log as far as it names any of them.
func (c *change) expire() error {
	keep, err := strconv.Atoi(c.Properties.Get(historySize, defaultHistorySize))
	if err != nil || keep < 1 {
		return fmt.Errorf("%s must be a positive number, not %q", historySize, c.Properties[historySize])
	}
	slices.SortFunc(c.Versions, func(a, b Version) int { return cmp.Compare(a.ID, b.ID) })
	excess := len(c.Versions) - keep
	c.Versions = slices.DeleteFunc(c.Versions, func(v Version) bool {
		if v.ID == c.Current || slices.Contains(c.added, v.ID) {
			return false
		}
		excess--
		return excess >= 0
	})
	for i, entry := range slices.Backward(c.Log) {
		if c.version(entry.Version) == nil {
			c.Log = c.Log[i+1:]
			break
		}
	}
	return nil
}
