package sweep

import (
	"time"

	"github.com/frazildb/frazil/internal/lake"
)

// A node is a file that something holds: a list or metadata file that the table names, a manifest that a list
// names, or a data, delete or Puffin file that a manifest has a live entry for.
type node struct {
	size     int64
	holders  int
	children []string
}

// A corpse is a file that nothing has held since a time.
type corpse struct {
	path  string
	size  int64
	since time.Time
}

// A ledger counts who holds each of a table's files.
type ledger struct {
	held      map[string]*node
	dead      []corpse // oldest first
	heldBytes int64
	deadBytes int64
}

// hold adds a holder to a file, and reports whether it is the first.
func (l *ledger) hold(path string, size int64) (_ *node, first bool) {
	n := l.held[path]
	if first = n == nil; first {
		n = &node{size: size}
		l.held[path], l.heldBytes = n, l.heldBytes+size
	}
	n.holders++
	return n, first
}

// holdList adds a holder to a manifest list. A manifest that is held already needs only its path.
func (l *ledger) holdList(path string, manifests lake.Manifests) {
	list, first := l.hold(path, manifests.ListSize())
	for i := 0; first && i < len(manifests); i++ {
		m := manifests[i]
		list.children = append(list.children, m.Path)
		if manifest, first := l.hold(m.Path, m.Size); first {
			for _, e := range m.Entries {
				manifest.children = append(manifest.children, e.Path)
				l.hold(e.Path, e.Size)
			}
		}
	}
}

func (l *ledger) release(path string, now time.Time) {
	n := l.held[path]
	if n.holders--; n.holders > 0 {
		return
	}
	delete(l.held, path)
	l.heldBytes -= n.size
	l.condemn(corpse{path, n.size, now})
	for _, child := range n.children {
		l.release(child, now)
	}
}

func (l *ledger) condemn(c corpse) { l.dead, l.deadBytes = append(l.dead, c), l.deadBytes+c.size }

// takeDue removes and gives up to limit files that have been dead since a time or before.
func (l *ledger) takeDue(deadline time.Time, limit int) (due []corpse) {
	for ; len(l.dead) > 0 && !l.dead[0].since.After(deadline) && len(due) < limit; l.dead = l.dead[1:] {
		if l.deadBytes -= l.dead[0].size; l.held[l.dead[0].path] == nil {
			due = append(due, l.dead[0])
		}
	}
	return due
}
