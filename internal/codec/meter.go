package codec

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// freeBytes is what any decoder may hold without asking.
const freeBytes = 1 << 20

// A meter asks for memory as a decoder's buffers grow to hold one piece of input: a record, an object or a batch.
type meter struct {
	reserve        func(bytes int64) error
	used, reserved int64
	err            error // of reserve
}

func (m *meter) add(bytes int64) error {
	if m.used += bytes; m.err == nil && m.reserve != nil && m.used > m.reserved+freeBytes {
		m.err, m.reserved = m.reserve(m.used-m.reserved), m.used
	}
	return m.err
}

// nextPiece notes that the buffers are free to be used again.
func (m *meter) nextPiece() { m.used = 0 }

// meteredText charges for text as it is read. A piece is held several times over: raw, in a buffer that doubles, and parsed.
type meteredText struct {
	io.Reader
	*meter
}

func (t meteredText) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p[:min(len(p), 64<<10)])
	if refused := t.add(5 * int64(n)); refused != nil {
		return 0, refused
	}
	return n, err
}

// A meteredAllocator charges for an Arrow batch before it is read or decompressed, whatever size it claims.
type meteredAllocator struct {
	memory.GoAllocator
	*meter
	limit int64
}

func (a *meteredAllocator) Allocate(size int) []byte {
	if size < 0 || int64(size) > a.limit-a.used {
		a.err = errBatchTooLarge(a.limit)
	}
	if err := a.add(int64(size)); err != nil {
		panic(err) // Arrow's reader turns this into an error
	}
	return a.GoAllocator.Allocate(size)
}

func (a *meteredAllocator) Reallocate(size int, old []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, old)
	return grown
}
