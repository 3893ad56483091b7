package sweep

import (
	"strings"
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

// A corpse is a file that nothing holds. A grace period's worth can be a million, so it is small.
type corpse struct {
	name  string // below the ledger's folder
	size  int64
	since time.Duration // after the ledger's start
}

// A ledger counts who holds each of a table's files.
type ledger struct {
	folder    string
	start     time.Time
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
	l.condemn(path, n.size, now)
	for _, child := range n.children {
		l.release(child, now)
	}
}

// condemn spares a file outside the table's folder, since an engine may name statistics anywhere.
func (l *ledger) condemn(path string, size int64, now time.Time) {
	if name, own := strings.CutPrefix(path, l.folder); own {
		l.dead, l.deadBytes = append(l.dead, corpse{strings.Clone(name), size, now.Sub(l.start)}), l.deadBytes+size
	}
}

// takeDue removes and gives up to limit files that have been dead since a time or before.
func (l *ledger) takeDue(deadline time.Time, limit int) (due []corpse) {
	for ; len(l.dead) > 0 && l.dead[0].since <= deadline.Sub(l.start) && len(due) < limit; l.dead = l.dead[1:] {
		if l.deadBytes -= l.dead[0].size; l.held[l.folder+l.dead[0].name] == nil {
			due = append(due, l.dead[0])
		}
	}
	return due
}
