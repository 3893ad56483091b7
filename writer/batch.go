package writer

import (
	"encoding/binary"

	"github.com/frazildb/frazil/internal/row"
)

// A Batch is one request's rows for one bucket, in order, packed into chunks that hold no pointers.
type Batch struct {
	chunks [][]byte
	rows   int
	bytes  int64
}

const (
	// Each row is its ordinal in the request, its key's length and its own, then the key and the row.
	recordHeader = 12
	maxChunk     = 256 << 10
	// rowOverhead is what a row costs beside its bytes while it waits for a flush.
	rowOverhead = 48
)

// Add appends a row, and returns its bytes. With nil values it appends the deletion of key.
func (b *Batch) Add(ordinal uint32, key []byte, t *row.Type, values row.Values) []byte {
	length := 0
	if values != nil {
		length = t.JoinedSize(values)
	}
	size, last := recordHeader+len(key)+length, len(b.chunks)-1
	if last < 0 || len(b.chunks[last])+size > cap(b.chunks[last]) {
		capacity := max(size, int(min(b.bytes, maxChunk)))
		b.chunks, last = append(b.chunks, make([]byte, 0, capacity)), last+1
		b.bytes += int64(capacity)
	}
	chunk := binary.LittleEndian.AppendUint32(b.chunks[last], ordinal)
	chunk = binary.LittleEndian.AppendUint32(chunk, uint32(len(key)))
	chunk = binary.LittleEndian.AppendUint32(chunk, uint32(length))
	b.chunks[last] = t.Join(append(chunk, key...), values)
	b.rows++
	return b.chunks[last][len(chunk)+len(key):]
}

// Len is the number of rows.
func (b *Batch) Len() int { return b.rows }

// Size is the memory that the rows hold until they are committed.
func (b *Batch) Size() int64 { return b.bytes + int64(b.rows)*rowOverhead }

// take removes the first row. A deletion's row is nil.
func (b *Batch) take() (ordinal uint32, key, row []byte) {
	ordinal = binary.LittleEndian.Uint32(b.chunks[0])
	if key, row, b.chunks[0] = cutRecord(b.chunks[0]); len(b.chunks[0]) == 0 {
		b.chunks = b.chunks[1:]
	}
	b.rows--
	return ordinal, key, row
}

// nextKeys fills keys to its capacity with those that take will give next.
func (b *Batch) nextKeys(keys [][]byte) [][]byte {
	for i := 0; i < len(b.chunks) && len(keys) < cap(keys); i++ {
		for rest := b.chunks[i]; len(rest) > 0 && len(keys) < cap(keys); {
			var key []byte
			key, _, rest = cutRecord(rest)
			keys = append(keys, key)
		}
	}
	return keys
}

func cutRecord(chunk []byte) (key, row, rest []byte) {
	keyEnd := recordHeader + binary.LittleEndian.Uint32(chunk[4:])
	end := keyEnd + binary.LittleEndian.Uint32(chunk[8:])
	if end > keyEnd {
		row = chunk[keyEnd:end:end]
	}
	return chunk[recordHeader:keyEnd], row, chunk[end:]
}
