package warehouse

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"
)

// Traffic counts a warehouse's files since the process started.
type Traffic struct {
	Reads, Writes, Removes, Lists Operations

	mu       sync.Mutex
	writing  int
	progress time.Time // when a write last ended, or began with no other running
}

// Operations counts one kind of call. A read is a file opened, however much of it is then read.
type Operations struct{ Calls, Failures, Bytes atomic.Int64 }

func (o *Operations) note(bytes int64, err error) error {
	o.Calls.Add(1)
	o.moved(bytes, err)
	return err
}

func (o *Operations) moved(bytes int64, err error) {
	o.Bytes.Add(bytes)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, context.Canceled) {
		o.Failures.Add(1)
	}
}

// write counts a write from before it starts, since one that hangs never gets to be a failure.
func (t *Traffic) write(do func() (int64, error)) (int64, error) {
	t.addWriting(1)
	defer t.addWriting(-1)
	size, err := do()
	return size, t.Writes.note(size, err)
}

func (t *Traffic) addWriting(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n < 0 || t.writing == 0 {
		t.progress = time.Now()
	}
	t.writing += n
}

// Silence is how long files have been on their way without any being finished.
func (t *Traffic) Silence() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writing == 0 {
		return 0
	}
	return time.Since(t.progress)
}

func (t *Traffic) opened(f File, err error) (File, error) {
	if t.Reads.note(0, err) != nil {
		return nil, err
	}
	return countedFile{f, &t.Reads}, nil
}

type countedFile struct {
	File
	reads *Operations
}

func (f countedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.reads.moved(int64(n), err)
	return n, err
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.reads.moved(int64(n), err)
	return n, err
}
