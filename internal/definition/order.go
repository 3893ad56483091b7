package definition

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/frazildb/frazil/internal/fault"
)

var sortTerm = regexp.MustCompile(`(?is)^(.*?)(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?\s*$`)

// parseOrder reads Spark's way of writing a sort order. As there, null is the lowest value unless a term says otherwise.
func parseOrder(terms []string, schema *iceberg.Schema) (icetable.SortOrder, error) {
	if len(terms) == 0 {
		return icetable.UnsortedSortOrder, nil
	}
	var fields []icetable.SortField
	for _, term := range terms {
		parts := sortTerm.FindStringSubmatch(term)
		if _, isColumn := schema.FindFieldByName(term); isColumn {
			parts = []string{term, term, "", ""}
		}
		source, transform, err := parseSource(parts[1], schema)
		if err == nil && !transform.CanTransform(source.Type) {
			err = fmt.Errorf("rows cannot be sorted by %s of the type %s", transform, source.Type.Type())
		}
		if err != nil {
			return icetable.SortOrder{}, fault.Invalid.New("sort_by %q: %w", term, err)
		}
		field := icetable.SortField{SourceIDs: []int{source.ID}, Transform: transform, Direction: icetable.SortASC, NullOrder: icetable.NullsFirst}
		if strings.EqualFold(parts[2], "desc") {
			field.Direction, field.NullOrder = icetable.SortDESC, icetable.NullsLast
		}
		if parts[3] != "" {
			field.NullOrder = icetable.NullOrder("nulls-" + strings.ToLower(parts[3]))
		}
		fields = append(fields, field)
	}
	order, err := icetable.NewSortOrder(icetable.InitialSortOrderID, fields)
	if err != nil {
		return order, fault.Invalid.New("sort_by: %w", err)
	}
	return order, nil
}

// ordering is the reverse of parseOrder.
func ordering(order icetable.SortOrder, schema *iceberg.Schema) (terms []string) {
	for _, f := range order.Fields() {
		column, _ := schema.FindColumnName(f.SourceID())
		term, descending := formatTerm(column, f.Transform), f.Direction == icetable.SortDESC
		if descending {
			term += " desc"
		}
		if descending != (f.NullOrder == icetable.NullsLast) {
			term += " " + strings.Replace(string(f.NullOrder), "-", " ", 1)
		}
		terms = append(terms, term)
	}
	return terms
}
