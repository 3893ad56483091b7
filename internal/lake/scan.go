package lake

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazildb/frazil/internal/row"
)

// A scan is what to read of a data file.
type scan struct {
	typ     *row.Type // with or without the two columns of lineage, which only a rewritten file has
	ids     []int     // of typ's fields, if it is only some of the table's; none may be nested
	deleted *Positions
	opened  *source // the file, if it is open already
}

// ReadData visits the rows of a data file that are not in deleted, which may be nil. Each is valid during its call.
func (t *Table) ReadData(ctx context.Context, data *File, deleted *Positions, visit func(pos uint64, row []byte) error) error {
	return t.readRows(ctx, data, scan{typ: t.schema.Type, deleted: deleted}, visit)
}

// ReadFields is ReadData for some columns that are not nested. The others are null.
func (t *Table) ReadFields(ctx context.Context, data *File, fields []int, deleted *Positions, visit func(pos uint64, values row.Values) error) error {
	fields = slices.Compact(slices.Sorted(slices.Values(fields)))
	s := scan{deleted: deleted}
	for _, i := range fields {
		s.ids = append(s.ids, t.schema.Fields[i].ID)
	}
	s.typ = t.schema.Only(s.ids)
	some, all := s.typ.NewValues(), t.schema.NewValues()
	return t.readRows(ctx, data, s, func(pos uint64, image []byte) error {
		s.typ.Split(image, some)
		for i, field := range fields {
			all[field] = some[i]
		}
		return visit(pos, all)
	})
}

func (t *Table) readRows(ctx context.Context, data *File, s scan, visit func(uint64, []byte) error) error {
	if s.deleted != nil && s.deleted.Cardinality() == data.Rows {
		return nil
	}
	var scratch []byte
	return t.readParquet(ctx, data, projection{ids: s.ids, opened: s.opened}, func(first uint64, batch arrow.RecordBatch) error {
		rows, err := s.typ.NewStoredScanner(batch.Schema().Fields(), batch.Columns())
		if err != nil {
			return damaged(data.Path, err)
		}
		for i := range int(batch.NumRows()) {
			pos := first + uint64(i)
			if s.deleted != nil && s.deleted.Contains(pos) {
				continue
			}
			if scratch, err = rows.Append(scratch[:0], i); err != nil {
				return damaged(data.Path, err)
			}
			if err := visit(pos, scratch); err != nil {
				return err
			}
		}
		return nil
	})
}
