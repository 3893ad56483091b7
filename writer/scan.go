package writer

import (
	"cmp"

	"github.com/zeebo/xxh3"

	"github.com/frazildb/frazil/hottier"
)

// A Scanned is what the hot tier says of one row.
type Scanned struct {
	Path string
	Pos  uint64
	Hash uint64 // xxh3 of the row, or of its key if it is cold
	Cold bool
}

// Scan visits every entry. All writes must be committed, the index complete, and nothing may write or flush.
func (w *Writer) Scan(visit func(Scanned)) (err error) {
	const batch = 1 << 18
	var rows []wanted
	var entries []Scanned
	drain := func() error {
		defer func() { rows, entries = rows[:0], entries[:0] }()
		return w.locate(rows, func(row wanted, path string, pos uint64) {
			e := entries[row.Tag]
			e.Path, e.Pos = path, pos
			visit(e)
		})
	}
	stopped := w.do(func() {
		err = w.Hot.Scan(func(key []byte, e hottier.Entry) error {
			if e.Cold() {
				entries = append(entries, Scanned{Hash: xxh3.Hash(key), Cold: true})
			} else {
				entries = append(entries, Scanned{Hash: xxh3.Hash(e.Row)})
			}
			if rows = append(rows, wanted{Ref: e.Ref, Tag: len(rows)}); len(rows) < batch {
				return nil
			}
			return cmp.Or(w.ctx.Err(), drain())
		})
	})
	return cmp.Or(stopped, err, drain())
}
