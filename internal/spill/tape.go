package spill

import (
	"errors"
	"io"
	"os"

	"github.com/frazildb/frazil/internal/fault"
)

// A Tape keeps what is read of a stream, so that it can be read again. It is not safe for concurrent use.
type Tape struct {
	source io.Reader
	err    error // of source, or of keeping what it gave
	dir    string
	limit  int

	start []byte
	rest  *os.File
	size  int64
}

// NewTape makes a tape that holds the first limit bytes of a stream in memory, and the rest in a file in dir.
func NewTape(source io.Reader, dir string, limit int) *Tape {
	return &Tape{source: source, dir: dir, limit: limit}
}

// Close removes the tape's file.
func (t *Tape) Close() error {
	if t.rest == nil {
		return nil
	}
	return t.rest.Close()
}

// Again reads the stream from its start, and keeps what is new.
func (t *Tape) Again() io.Reader { return &head{tape: t} }

// Last reads the stream from its start for the last time, and keeps no more.
func (t *Tape) Last() io.Reader { return &head{tape: t, last: true} }

// Whole reads the stream to its end, and gives all of it.
func (t *Tape) Whole() (*io.SectionReader, error) {
	_, err := io.Copy(io.Discard, &head{tape: t, offset: t.size})
	return io.NewSectionReader(t, 0, t.size), err
}

// ReadAt reads what has been kept.
func (t *Tape) ReadAt(p []byte, offset int64) (n int, _ error) {
	held := int64(len(t.start))
	if offset < held {
		n = copy(p, t.start[offset:])
	}
	switch {
	case n == len(p):
		return n, nil
	case t.rest == nil:
		return n, io.EOF
	}
	more, err := t.rest.ReadAt(p[n:], offset+int64(n)-held)
	return n + more, err
}

func (t *Tape) keep(p []byte) (err error) {
	held := min(len(p), t.limit-len(t.start))
	t.start = append(t.start, p[:held]...)
	if held < len(p) && t.rest == nil {
		t.rest, err = createUnnamed(t.dir)
	}
	if held < len(p) && err == nil {
		_, err = t.rest.Write(p[held:])
	}
	if err != nil {
		return fault.Unavailable.New("the input could not be kept for a second reading: %w", err)
	}
	t.size += int64(len(p))
	return nil
}

// createUnnamed makes a file that not even a crash leaves behind.
func createUnnamed(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

type head struct {
	tape   *Tape
	offset int64
	last   bool
}

func (h *head) Read(p []byte) (n int, err error) {
	switch t := h.tape; {
	case h.offset < t.size:
		n, err = t.ReadAt(p[:min(int64(len(p)), t.size-h.offset)], h.offset)
	case t.err != nil:
		return 0, t.err
	default:
		if n, t.err = t.source.Read(p); !h.last {
			if failed := t.keep(p[:n]); failed != nil {
				n, t.err = 0, failed
			}
		}
		err = t.err
	}
	h.offset += int64(n)
	return n, err
}
