// Package lake reads and writes a streaming table's Iceberg files: data, deletes, manifests and manifest lists.
//
// The files keep to what the strictest readers accept; docs/engines.md lists the rules and who needs each.
package lake

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/google/uuid"

	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/internal/warehouse"
)

// A Table is the place and shape of one table's files. It is safe for concurrent use.
type Table struct {
	store    warehouse.Store
	location string
	version  int
	iceberg  *iceberg.Schema
	spec     iceberg.PartitionSpec
	schema   *row.Schema
}

// NewTable prepares to read and write files under a table's present schema and spec.
func NewTable(store warehouse.Store, metadata icetable.Metadata, schema *row.Schema) *Table {
	return &Table{
		store:    store,
		location: metadata.Location(),
		version:  metadata.Version(),
		iceberg:  metadata.CurrentSchema(),
		spec:     avroSafe(metadata.PartitionSpec()),
		schema:   schema,
	}
}

// Positions is a set of rows of one data file.
type Positions = dv.RoaringPositionBitmap

// A Flush is the files and deleted positions that hold one bucket's log range (From, To].
type Flush struct {
	Bucket   int
	Epoch    uint64
	From, To uint64
	Files    []iceberg.DataFile
	Deletes  map[string]*Positions // by data file path
}

// newPath names a new file. Names sort by age, and hold nothing that a user wrote.
func (t *Table) newPath(folder, suffix string) string {
	return t.location + "/" + folder + "/" + uuid.Must(uuid.NewV7()).String() + suffix
}

// BucketOf tells which bucket of a keyed table a file belongs to.
func (t *Table) BucketOf(file iceberg.DataFile) int {
	source := t.schema.Fields[t.schema.BucketKey].ID
	for _, f := range t.spec.Fields() {
		if f.SourceID() == source && f.Transform.Equals(iceberg.BucketTransform{NumBuckets: t.schema.Buckets}) {
			bucket, _ := strconv.Atoi(fmt.Sprint(file.Partition()[f.FieldID])) // an int32 as written, an int as read
			return bucket
		}
	}
	return 0
}

// PartitionKey is equal for files of one partition that were read from manifests, and for no others.
func PartitionKey(file iceberg.DataFile) string { return fmt.Sprintf("%#v", file.Partition()) }

// partitionValues turns a value of row.Schema.Partition into what a manifest entry takes.
func (t *Table) partitionValues(partition []byte) map[int]any {
	fields, values := t.schema.Partition.Fields, t.schema.Partition.NewValues()
	t.schema.Partition.Split(partition, values)
	byID := make(map[int]any, len(values))
	for i, value := range values {
		byID[fields[i].ID] = literal(fields[i].Type, value)
	}
	return byID
}

func literal(t *row.Type, value []byte) any {
	if value == nil {
		return nil
	}
	switch t.Kind {
	case row.Boolean:
		return value[0] != 0
	case row.Int:
		return int32(row.Integer(value))
	case row.Long:
		return row.Integer(value)
	case row.Float:
		return float32(row.Real(value))
	case row.Double:
		return row.Real(value)
	case row.Decimal:
		return iceberg.Decimal{Val: row.Unscaled(value), Scale: t.Scale}
	case row.Date:
		return iceberg.Date(row.Integer(value))
	case row.Time:
		return iceberg.Time(row.Integer(value))
	case row.Timestamp, row.TimestampTz:
		return iceberg.Timestamp(row.Integer(value))
	case row.String:
		return string(value)
	case row.UUID:
		return uuid.UUID(value)
	}
	return append([]byte{}, value...)
}

// avroSafe renames partition fields as Java does, to names that Avro allows. Readers match them by id.
func avroSafe(spec iceberg.PartitionSpec) iceberg.PartitionSpec {
	var fields []iceberg.PartitionField
	for _, f := range spec.Fields() {
		var name strings.Builder
		for i, c := range f.Name {
			switch digit := c >= '0' && c <= '9'; {
			case digit && i == 0:
				name.WriteString("_" + string(c))
			case digit || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'):
				name.WriteRune(c)
			default:
				fmt.Fprintf(&name, "_x%X", c)
			}
		}
		fields = append(fields, iceberg.PartitionField{SourceIDs: f.SourceIDs, FieldID: f.FieldID, Name: name.String(), Transform: f.Transform})
	}
	return iceberg.NewPartitionSpecID(spec.ID(), fields...)
}
