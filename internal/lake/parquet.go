package lake

import (
	"context"

	"github.com/apache/arrow-go/v18/parquet/file"
)

// withParquet opens a Parquet file for the length of a call.
func (t *Table) withParquet(ctx context.Context, path string, use func(*file.Reader) error) error {
	return t.withSource(ctx, path, func(s *source) error {
		reader, err := readFooter(s)
		if err != nil {
			return err
		}
		return use(reader)
	})
}

func readFooter(s *source) (*file.Reader, error) {
	reader, err := file.NewParquetReader(s)
	if err != nil {
		return nil, damaged(s.path, err)
	}
	return reader, nil
}
