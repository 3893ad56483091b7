package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/frazildb/frazil/api"
	"github.com/frazildb/frazil/client"
	"github.com/frazildb/frazil/internal/row"
)

const (
	longs, texts, textBytes = 7, 3, 18
	rowBytes                = 8*longs + texts*textBytes
)

// A Row is a long key, six longs and three short strings, in the order of Columns.
type Row struct {
	Longs [longs]int64
	Texts [texts][textBytes]byte
}

// Columns are id, n1 to n6, and s1 to s3.
func Columns() []api.Column {
	all := []api.Column{{Name: "id", Type: api.Primitive("long")}}
	for i := 1; i < longs; i++ {
		all = append(all, api.Column{Name: fmt.Sprint("n", i), Type: api.Primitive("long")})
	}
	for i := 1; i <= texts; i++ {
		all = append(all, api.Column{Name: fmt.Sprint("s", i), Type: api.Primitive("string")})
	}
	return all
}

// NewRow gives the same row whenever it is given the same key and version. Its numbers have 8 to 48 random bits, and
// its text is random.
func NewRow(key int64, version uint64) (r Row) {
	// Close seeds give unrelated numbers only once they are spread over all the bits.
	const spread = 0x9e3779b97f4a7c15
	var random rand.PCG
	random.Seed(uint64(key)*spread, version*spread)
	r.Longs[0] = key
	for c := 1; c < longs; c++ {
		r.Longs[c] = int64(random.Uint64() >> (64 - 8*c))
	}
	const eachByte = 0x0101010101010101
	for c := range r.Texts {
		for _, at := range [...]int{0, 8, textBytes - 8} { // eight letters from a to p at a time
			binary.LittleEndian.PutUint64(r.Texts[c][at:], random.Uint64()&(15*eachByte)+'a'*eachByte)
		}
	}
	return r
}

// A Batch gathers the rows of one request after another in the same memory.
type Batch struct {
	rows    int
	numbers [longs][]int64
	text    [texts][]byte
	whole   arrow.RecordBatch // over numbers and text
	body    bytes.Buffer
}

// NewBatch makes an empty batch with room for a number of rows.
func NewBatch(rows int) *Batch {
	b := &Batch{}
	offsets := make([]int32, rows+1)
	for i := range offsets {
		offsets[i] = int32(i * textBytes)
	}
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, c := range Columns() {
		t := arrow.PrimitiveTypes.Int64
		buffers := []*memory.Buffer{nil}
		if i < longs {
			b.numbers[i] = make([]int64, rows)
			buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(b.numbers[i])))
		} else {
			t, b.text[i-longs] = arrow.BinaryTypes.String, make([]byte, rows*textBytes)
			buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(b.text[i-longs]))
		}
		fields = append(fields, arrow.Field{Name: c.Name, Type: t, Nullable: i > 0})
		arrays = append(arrays, array.MakeFromData(array.NewData(t, rows, buffers, nil, 0, 0)))
	}
	b.whole = array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows))
	return b
}

// Add appends a row to a batch that is not full.
func (b *Batch) Add(r Row) {
	for c, number := range r.Longs {
		b.numbers[c][b.rows] = number
	}
	for c := range r.Texts {
		copy(b.text[c][b.rows*textBytes:], r.Texts[c][:])
	}
	b.rows++
}

// Full reports whether there is no room for another row.
func (b *Batch) Full() bool { return b.rows == len(b.numbers[0]) }

// Send writes the rows as Arrow, and empties the batch. Given some columns by their places, it sends only those.
func (b *Batch) Send(ctx context.Context, table *client.Table, only ...int) error {
	rows := b.record()
	if len(only) > 0 {
		var fields []arrow.Field
		var columns []arrow.Array
		for _, i := range only {
			fields, columns = append(fields, rows.Schema().Field(i)), append(columns, rows.Column(i))
		}
		rows = array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rows.NumRows())
	}
	b.rows = 0
	b.body.Reset()
	if err := row.WriteStream(&b.body, rows); err != nil {
		return err
	}
	_, err := table.Write(ctx, client.Arrow, b.body.Bytes(), client.WriteOptions{})
	return err
}

func (b *Batch) record() arrow.RecordBatch { return b.whole.NewSlice(0, int64(b.rows)) }

// atRandom fills the batch with uniformly random keys.
func (b *Batch) atRandom(keys int64) *Batch {
	for !b.Full() {
		b.Add(NewRow(rand.Int64N(keys), rand.Uint64()))
	}
	return b
}

// inOrder fills the batch with the keys from first, and below end.
func (b *Batch) inOrder(first, end int64) *Batch {
	for key := first; key < end && !b.Full(); key++ {
		b.Add(NewRow(key, 0))
	}
	return b
}
