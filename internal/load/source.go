package load

import (
	"errors"
	"io"

	"github.com/frazildb/frazil/internal/codec"
	"github.com/frazildb/frazil/internal/intake"
	"github.com/frazildb/frazil/internal/row"
	"github.com/frazildb/frazil/internal/spill"
)

// A source is an input that can be read several times.
type source struct {
	*spill.Tape
	file   codec.File // nil for a stream
	format codec.Format
}

func newSource(r io.Reader, format codec.Format) (*source, error) {
	s := &source{Tape: spill.NewTape(r, "", SampleBytes+8<<20), format: format}
	if s.file, _ = r.(codec.File); s.file != nil || format != codec.Parquet {
		return s, nil
	}
	var err error
	if s.file, err = s.Whole(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// A reading is one pass over a source.
type reading interface {
	io.Reader
	done() (bytes int64)
}

func (s *source) open(last bool) reading {
	switch {
	case s.format == codec.Parquet:
		return &fileReading{File: s.file}
	case s.file != nil:
		return &streamReading{r: io.NewSectionReader(s.file, 0, s.file.Size())}
	case last:
		return &streamReading{r: s.Last()}
	}
	return &streamReading{r: s.Again()}
}

var errSampled = errors.New("the sample has been read")

// sample is about the first bytes of the source.
func (s *source) sample(options codec.Options, bytes int64) intake.Input {
	dialect := intake.Sampled(bytes)
	dialect.Decode = func(r io.Reader, schema *row.Schema, options codec.Options, sink codec.Sink) error {
		pass := r.(reading)
		err := codec.Decode(r, schema, options, func(w *row.Write) error {
			if err := sink(w); err != nil || pass.done() <= bytes {
				return err
			}
			return errSampled
		})
		if errors.Is(err, errSampled) {
			return nil
		}
		return err
	}
	return intake.Input{Dialect: dialect, Options: options, Open: func() io.Reader { return s.open(false) }}
}

type streamReading struct {
	r io.Reader
	n int64
}

func (r *streamReading) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	r.n += int64(n)
	return n, err
}

func (r *streamReading) done() int64 { return r.n }

type fileReading struct {
	codec.File
	n int64
}

func (r *fileReading) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.File.ReadAt(p, offset)
	r.n += int64(n)
	return n, err
}

// done allows for each page of Parquet being read twice, first to be checked.
func (r *fileReading) done() int64 { return min(r.n/2, r.Size()) }
