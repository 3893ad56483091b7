package definition

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/frazildb/frazil/internal/fault"
)

// parsePartitioning reads Spark's way of writing partition transforms.
func parsePartitioning(terms []string, schema *iceberg.Schema) (fields []iceberg.PartitionField, _ error) {
	for _, term := range terms {
		source, transform, err := parseSource(term, schema)
		if err != nil {
			return nil, fault.Invalid.New("partition_by %q: %w", term, err)
		}
		fields = addPartitionField(fields, schema, source.ID, transform)
	}
	return fields, nil
}

func parseSource(term string, schema *iceberg.Schema) (iceberg.NestedField, iceberg.Transform, error) {
	column, transform, err := parseTerm(term, schema)
	source, found := schema.FindFieldByName(column)
	if err == nil && !found {
		err = fmt.Errorf("the table has no column %q", column)
	}
	return source, transform, err
}

var errTerm = errors.New("write a column, or year(c), month(c), day(c), hour(c), bucket(N, c) or truncate(N, c)")

func parseTerm(term string, schema *iceberg.Schema) (column string, _ iceberg.Transform, _ error) {
	if _, found := schema.FindFieldByName(term); found {
		return term, iceberg.IdentityTransform{}, nil
	}
	function, arguments := "identity", strings.TrimSpace(term)
	if call, ok := strings.CutSuffix(arguments, ")"); ok {
		function, arguments, _ = strings.Cut(call, "(")
		function = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(function)), "s")
	}
	if function == "bucket" || function == "truncate" {
		var width string
		width, arguments, _ = strings.Cut(arguments, ",")
		n, err := strconv.ParseInt(strings.TrimSpace(width), 10, 32)
		if err != nil || n < 1 {
			return "", nil, errTerm
		}
		function = fmt.Sprintf("%s[%d]", function, n)
	}
	names, err := SplitNames(arguments)
	if err != nil || len(names) != 1 {
		return "", nil, errTerm
	}
	transform, err := iceberg.ParseTransform(function)
	if _, unknown := transform.(iceberg.UnknownTransform); err != nil || unknown {
		return "", nil, errTerm
	}
	return names[0], transform, nil
}

// addPartitionField appends a field under the name that Java would give it, or one like it that is free.
func addPartitionField(fields []iceberg.PartitionField, schema *iceberg.Schema, source int, transform iceberg.Transform) []iceberg.PartitionField {
	name, _ := schema.FindColumnName(source)
	if kind, _, _ := strings.Cut(transform.String(), "["); kind != "identity" {
		name += "_" + strings.Replace(kind, "truncate", "trunc", 1)
		taken := func() bool {
			_, isColumn := schema.FindFieldByName(name)
			return isColumn || slices.ContainsFunc(fields, func(f iceberg.PartitionField) bool { return f.Name == name })
		}
		for taken() {
			name += "_"
		}
	}
	return append(fields, iceberg.PartitionField{
		SourceIDs: []int{source}, FieldID: iceberg.PartitionDataIDStart + len(fields), Name: name, Transform: transform,
	})
}

// partitioning is the reverse of parsePartitioning, less the field that buckets the key.
func partitioning(spec iceberg.PartitionSpec, schema *iceberg.Schema, bucketKey string) (terms []string) {
	for _, f := range spec.Fields() {
		column, _ := schema.FindColumnName(f.SourceID())
		if _, isBucket := f.Transform.(iceberg.BucketTransform); !isBucket || column != bucketKey {
			terms = append(terms, formatTerm(column, f.Transform))
		}
	}
	return terms
}

// formatTerm is the reverse of parseTerm.
func formatTerm(column string, transform iceberg.Transform) string {
	switch t := transform.(type) {
	case iceberg.IdentityTransform:
		return column
	case iceberg.BucketTransform:
		return fmt.Sprintf("bucket(%d, %s)", t.NumBuckets, joinNames(column))
	case iceberg.TruncateTransform:
		return fmt.Sprintf("truncate(%d, %s)", t.Width, joinNames(column))
	}
	return fmt.Sprintf("%s(%s)", transform, joinNames(column))
}
