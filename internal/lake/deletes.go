package lake

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/frazildb/frazil/internal/pages"
)

// A Deletion is deleted rows of one data file.
type Deletion struct {
	Data      *File
	Positions *Positions
}

// WritePositionDeletes writes format version 2's delete file for data files of one partition.
func (t *Table) WritePositionDeletes(ctx context.Context, deletions []Deletion) (*File, error) {
	slices.SortFunc(deletions, func(a, b Deletion) int { return strings.Compare(a.Data.Path, b.Data.Path) })
	targets := make([]pages.Target, len(deletions))
	for i, d := range deletions {
		targets[i] = pages.Target{Path: d.Data.Path, Positions: d.Positions.Positions()}
	}
	var content bytes.Buffer
	first, last, codec := deletions[0].Data, deletions[len(deletions)-1].Data, pages.Zstd
	if time.Since(last.Written()) < young {
		codec = pages.Snappy // they will soon be folded, or go with their rows
	}
	summary, err := pages.WriteDeletes(&content, codec, targets)
	if err != nil {
		return nil, fmt.Errorf("encode a delete file: %w", err)
	}
	f := &File{Kind: PositionDeletes, Path: t.newPath("data", "-deletes.parquet"), Partition: first.Partition, Size: int64(content.Len())}
	if f.describe(summary); first == last {
		f.Target = first.Path
	}
	f.Columns[0].Lower, f.Columns[0].Upper = []byte(first.Path), []byte(last.Path) // whole, since equal ones tell Java of a Target
	return f, t.store(ctx, "a delete file", f.Path, content.Bytes())
}
