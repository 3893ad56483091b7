package hottier

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
)

// An order gives the position in a sorted file for each rank among its row numbers. It takes four bytes a row, so it
// lives in Pebble, in pages of so many ranks.
const orderPage = 512

func orderKey(id uint64, page uint64) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(make([]byte, 0, 12), id), uint32(page))
}

// PutOrder stores an order under an id above all that the latest checkpoint knows. It lasts until a checkpoint omits it.
func (b *Bucket) PutOrder(ctx context.Context, id uint64, order []uint32) error {
	return b.store.ingest(ctx, func(w *ingestion) (err error) {
		var value []byte
		for start := 0; start < len(order) && err == nil; start += orderPage {
			if value, err = binary.Append(value[:0], binary.LittleEndian, order[start:min(start+orderPage, len(order))]); err == nil {
				err = w.Set(b.pebbleKey(nil, spaceOrders, orderKey(id, uint64(start/orderPage))), value)
			}
		}
		return err
	})
}

// dropOrders removes the orders below an id, except some.
func (b *Bucket) dropOrders(w *ingestion, below uint64, except []uint64) error {
	from := uint64(1)
	for _, to := range append(slices.Sorted(slices.Values(except)), below) {
		if from < to {
			if err := w.DeleteRange(b.pebbleKey(nil, spaceOrders, orderKey(from, 0)), b.pebbleKey(nil, spaceOrders, orderKey(to, 0))); err != nil {
				return err
			}
		}
		from = to + 1
	}
	return nil
}

// Orders reads a bucket's orders. It keeps the latest page, so ranks are best asked for in rising order.
type Orders struct {
	b        *Bucket
	id, page uint64
	value    []byte
}

// Orders makes a reader.
func (b *Bucket) Orders() *Orders { return &Orders{b: b} }

// Position gives the position for a rank. The order 0 leaves each as it is.
func (o *Orders) Position(id, rank uint64) (_ uint64, err error) {
	if id == 0 {
		return rank, nil
	}
	if id != o.id || rank/orderPage != o.page {
		o.id, o.page = id, rank/orderPage
		if o.value, err = o.b.fromPebble(spaceOrders, orderKey(id, o.page)); err != nil {
			return 0, err
		}
	}
	at := 4 * (rank % orderPage)
	if at >= uint64(len(o.value)) {
		return 0, fmt.Errorf("the hot tier lacks rank %d of order %d", rank, id)
	}
	return uint64(binary.LittleEndian.Uint32(o.value[at:])), nil
}

// All gives a whole order of so many rows, or nil for the order 0.
func (o *Orders) All(id, rows uint64) ([]uint32, error) {
	if id == 0 {
		return nil, nil
	}
	order := make([]uint32, rows)
	for rank := range rows {
		pos, err := o.Position(id, rank)
		if err != nil {
			return nil, err
		}
		order[rank] = uint32(pos)
	}
	return order, nil
}
