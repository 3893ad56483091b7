package definition

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/internal/fault"
)

// columnProperties are those that a column's definition stands for.
func columnProperties(c api.Column) iceberg.Properties {
	properties := iceberg.Properties{}
	for name, value := range map[string]string{aggregateOf: c.Aggregate, versionOf: c.VersionColumn} {
		if value != "" {
			properties[name+c.Name] = value
		}
	}
	return properties
}

// setNames sets a property to a list of names, or removes it if there are none.
func setNames(properties iceberg.Properties, property string, names []string) {
	if properties[property] = joinNames(names...); len(names) == 0 {
		delete(properties, property)
	}
}

// followColumns gives properties that name the same columns under a later schema. A dropped column takes its index, its
// aggregate and its own version column with it. One that any other property names cannot be dropped.
func followColumns(properties iceberg.Properties, before, after *iceberg.Schema) (iceberg.Properties, error) {
	follow := func(name string) (_ string, kept bool) {
		f, found := before.FindFieldByName(name)
		if !found {
			return name, true // it is for Compile to refuse
		}
		return after.FindColumnName(f.ID)
	}
	followed := iceberg.Properties{}
	for _, property := range slices.Sorted(maps.Keys(properties)) {
		value, kept, needed := properties[property], true, []string(nil)
		switch family, column := familyOf(property); family {
		case aggregateOf, versionOf:
			if column, kept = follow(column); family == versionOf {
				needed = []string{value}
			}
			property = family + column
		case BucketKey, VersionColumn, TTLColumn:
			needed = []string{value}
		case PrimaryKey, Indexes:
			needed, _ = SplitNames(value) // as above
		}
		if !kept {
			continue
		}
		var names []string
		for _, name := range needed {
			if renamed, kept := follow(name); kept {
				names = append(names, renamed)
			} else if property != Indexes {
				return nil, fault.Invalid.New("the column %q cannot be dropped, because %s names it", name, property)
			}
		}
		switch followed[property] = value; {
		case slices.Equal(names, needed):
		case property == PrimaryKey, property == Indexes:
			setNames(followed, property, names)
		default:
			followed[property] = names[0]
		}
	}
	return followed, nil
}

// namingColumns gives those of some properties that name columns.
func namingColumns(properties iceberg.Properties) iceberg.Properties {
	properties = maps.Clone(properties)
	maps.DeleteFunc(properties, func(name, _ string) bool {
		family, _ := familyOf(name)
		return !slices.Contains([]string{PrimaryKey, BucketKey, VersionColumn, TTLColumn, Indexes, aggregateOf, versionOf}, family)
	})
	return properties
}

// namesColumns reports whether an update sets such a property.
func namesColumns(u icetable.Update) bool {
	if u.Action() != icetable.UpdateSetProperties {
		return false
	}
	var set struct {
		Updates iceberg.Properties `json:"updates"`
	}
	text, err := json.Marshal(u) // its type is not exported
	return err == nil && json.Unmarshal(text, &set) == nil && len(namingColumns(set.Updates)) > 0
}

// familyOf splits the name of a property that belongs to a column. Any other is its own family.
func familyOf(property string) (family, column string) {
	for _, family := range []string{aggregateOf, versionOf} {
		if column, found := strings.CutPrefix(property, family); found {
			return family, column
		}
	}
	return property, ""
}

// propertyUpdates gives the updates that turn some properties into others.
func propertyUpdates(from, to iceberg.Properties) (updates icetable.Updates) {
	set, removed := maps.Clone(to), []string(nil)
	for name, value := range from {
		if now, kept := to[name]; !kept {
			removed = append(removed, name)
		} else if now == value {
			delete(set, name)
		}
	}
	if len(removed) > 0 {
		updates = append(updates, icetable.NewRemovePropertiesUpdate(removed))
	}
	if len(set) > 0 {
		updates = append(updates, icetable.NewSetPropertiesUpdate(set))
	}
	return updates
}
