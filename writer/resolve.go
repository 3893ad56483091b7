package writer

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazildb/frazil/hottier"
	"github.com/frazildb/frazil/internal/fault"
	"github.com/frazildb/frazil/internal/lake"
	"github.com/frazildb/frazil/internal/position"
)

// A purpose says how much of an entry is wanted.
type purpose int

const (
	toReplay purpose = iota // the number, unless memory has it
	toMerge                 // the row too, unless memory has it
	toLookUp                // the row, wherever it is
)

// A resolution is the search for some keys' entries: in memory, in Pebble, in files that await their index, and for
// cold rows, in their files.
type resolution struct {
	keys    [][]byte
	purpose purpose
	limit   int64 // of bytes

	entries  []hottier.Entry
	states   []state
	bytes    atomic.Int64
	fromLake bool
	fromDisk int // rows
}

type state uint8

const (
	open     state = iota
	replaced       // its row in an unindexed file is no longer current, so the hot tier alone can answer
	settled
	fetched // and settled
)

var errOverLimit = fault.TooLarge.New("the rows are too large to read at once")

func newResolution(keys [][]byte, p purpose) *resolution {
	return &resolution{keys: keys, purpose: p, limit: math.MaxInt64, entries: make([]hottier.Entry, len(keys)), states: make([]state, len(keys))}
}

// keep settles a key with a copy of its entry, and reports whether there is room for more.
func (r *resolution) keep(i int, e hottier.Entry) bool {
	if r.purpose == toReplay {
		e = hottier.ColdEntry(e.Ref)
	}
	r.entries[i], r.states[i] = hottier.Entry{Ref: e.Ref, Row: slices.Clone(e.Row)}, settled
	return r.bytes.Add(int64(len(e.Row))) <= r.limit
}

// unsettled gives the indexes of the keys that have no answer yet, and those keys.
func (r *resolution) unsettled() (indexes []int, keys [][]byte) {
	indexes, keys = make([]int, 0, len(r.keys)), make([][]byte, 0, len(r.keys))
	for i, s := range r.states {
		if s < settled {
			indexes, keys = append(indexes, i), append(keys, r.keys[i])
		}
	}
	return indexes, keys
}

// resolve settles every key. It takes no lock against compaction, which may drop a row or delete a file between two
// of its steps. So it tries the keys that a failure has left again, from the top.
func (w *Writer) resolve(ctx context.Context, view *hottier.View, r *resolution) error {
	const attempts = 5
	defer w.countTiers(r)
	for failures := 0; slices.ContainsFunc(r.states, func(s state) bool { return s < settled }); {
		if err := w.resolveOnce(ctx, view, r); err != nil {
			if failures++; failures == attempts || ctx.Err() != nil || errors.Is(err, errOverLimit) {
				return err
			}
			time.Sleep(time.Duration(failures-1) * 20 * time.Millisecond)
		}
	}
	return nil
}

func (w *Writer) resolveOnce(ctx context.Context, view *hottier.View, r *resolution) error {
	rebuild := w.rebuild.Load() // first, since a file leaves it only once the hot tier has its keys
	indexes, keys := r.unsettled()
	var cold []wanted
	unknown, err := view.Read(hottier.Rows, keys, func(i int, e hottier.Entry, inMemory bool) bool {
		switch i = indexes[i]; {
		case e.Cold() && r.purpose != toReplay:
			cold = append(cold, wanted{Ref: e.Ref, Tag: i})
		case inMemory && r.purpose != toLookUp:
			r.states[i] = settled
		default:
			if !inMemory {
				r.fromDisk++
			}
			return r.keep(i, e)
		}
		return true
	})
	if r.bytes.Load() > r.limit {
		return errOverLimit
	} else if err != nil {
		return err
	}
	var sought []int
	for _, i := range unknown {
		if i = indexes[i]; rebuild == nil || r.states[i] == replaced {
			r.states[i] = settled
		} else {
			sought = append(sought, i)
		}
	}
	if len(sought) > 0 {
		found, err := w.search(ctx, rebuild, r, sought)
		if err != nil {
			return err
		}
		cold = append(cold, found...)
	}
	return w.fetch(ctx, r, cold)
}

// search looks for keys in the unindexed files, and gives those whose rows must be fetched.
func (w *Writer) search(ctx context.Context, rebuild *rebuild, r *resolution, sought []int) (cold []wanted, _ error) {
	keys := make([][]byte, len(sought))
	for n, i := range sought {
		keys[n] = r.keys[i]
	}
	refs, err := rebuild.search(ctx, w.Lake.NewSearch(keys))
	if err != nil {
		return nil, err
	}
	for _, i := range sought {
		switch ref, found := refs[string(r.keys[i])]; {
		case !found:
			r.states[i] = settled
		case rebuild.replaced.has(ref): // perhaps only since the hot tier was read
			r.states[i] = replaced
		case r.purpose == toReplay:
			r.keep(i, hottier.ColdEntry(ref))
		default:
			cold = append(cold, wanted{Ref: ref, Tag: i})
		}
	}
	return cold, nil
}

// fetch reads cold rows from the lake.
func (w *Writer) fetch(ctx context.Context, r *resolution, cold []wanted) error {
	if len(cold) == 0 {
		return nil
	}
	places, refs := make([]lake.Place, 0, len(cold)), make(map[int]position.Ref, len(cold))
	unlocated := w.locate(cold, func(c wanted, path string, pos uint64) {
		places, refs[c.Tag] = append(places, lake.Place{Path: path, Pos: pos, Tag: c.Tag}), c.Ref
	})
	var mu sync.Mutex
	values, key := w.Schema.NewValues(), []byte(nil)
	r.fromLake = true
	return errors.Join(unlocated, w.Lake.Fetch(ctx, places, func(p lake.Place, row []byte) error {
		mu.Lock()
		defer mu.Unlock()
		w.Schema.Split(row, values)
		if key = w.Schema.KeyOf(key[:0], values); !bytes.Equal(key, r.keys[p.Tag]) {
			return fault.Damaged.New("row %d of %s has another key than the hot tier says: stop the server and delete the hot tier", p.Pos, p.Path)
		}
		if !r.keep(p.Tag, hottier.Entry{Ref: refs[p.Tag], Row: row}) {
			return errOverLimit
		}
		r.states[p.Tag] = fetched
		return nil
	}))
}

// Peek is Lookup if memory has every row, so that it cannot wait. It appends the rows to room, within its capacity.
func (w *Writer) Peek(keys [][]byte, room *[]byte, found func(i int, row []byte)) (answered bool) {
	view := w.Hot.Pin()
	defer view.Release()
	if answered = w.rebuild.Load() == nil && view.Whole(); answered {
		_, err := view.Read(hottier.Rows, keys, func(i int, e hottier.Entry, _ bool) bool {
			if answered = !e.Cold() && len(*room)+len(e.Row) <= cap(*room); answered && e.Row != nil {
				*room = append(*room, e.Row...)
				found(i, (*room)[len(*room)-len(e.Row):])
			}
			return answered
		})
		return answered && err == nil
	}
	return false
}

// Lookup gives each key's row as of every answered request, or nil. The caller must change neither keys nor rows.
// If the rows take more than limit bytes, the error is fault.TooLarge.
func (w *Writer) Lookup(ctx context.Context, keys [][]byte, limit int64) ([][]byte, error) {
	view, r := w.Hot.Pin(), newResolution(keys, toLookUp)
	r.limit = limit
	err := w.resolve(ctx, view, r)
	if err != nil || !r.fromLake || !w.offer(func() { w.promote(view, r) }) {
		view.Release()
	}
	rows := make([][]byte, len(keys))
	for i, e := range r.entries {
		rows[i] = e.Row
	}
	return rows, err
}

// promote puts rows that a lookup had to fetch in memory, unless their keys have been written since.
func (w *Writer) promote(view *hottier.View, r *resolution) {
	defer view.Release()
	if !w.Hot.Store().Roomy() {
		return
	}
	w.Hot.Update(func(hot hottier.Change) {
		for i, e := range r.entries {
			if r.states[i] != fetched {
				continue
			}
			if now, known := w.Hot.Get(r.keys[i]); !known || (now.Cold() && now.Ref == e.Ref) {
				hot.Put(r.keys[i], e)
			}
		}
	})
}
