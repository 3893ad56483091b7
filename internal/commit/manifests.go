package commit

import (
	"math/bits"
	"slices"

	"github.com/frazildb/frazil/internal/lake"
)

// fanIn manifests of one tier merge into one of the next, so a snapshot has few, and an entry is rewritten seldom.
const fanIn = 8

// tier is the logarithm, to the base fanIn, of a manifest's size.
func tier(entries int) int { return (bits.Len(uint(entries|1)) - 1) / 3 }

// plan completes a snapshot's one new manifest of a kind. Beside the added files, it takes in each manifest that has a
// file to remove, and each tier that it would fill. The others of its kind are kept as they are.
func plan(current lake.Manifests, draft lake.Draft, remove map[*lake.File]bool) (_ lake.Draft, kept lake.Manifests) {
	removed := func(e lake.Entry) bool { return remove[e.File] }
	absorb := func(m *lake.Manifest) {
		for _, e := range m.Entries {
			if removed(e) {
				draft.Deleted = append(draft.Deleted, e)
			} else {
				draft.Existing = append(draft.Existing, e)
			}
		}
	}
	for _, m := range current {
		switch {
		case m.Deletes != draft.Deletes, len(m.Entries) == 0:
		case slices.ContainsFunc(m.Entries, removed):
			absorb(m)
		default:
			kept = append(kept, m)
		}
	}
	for len(draft.Added) > 0 {
		own := tier(len(draft.Added) + len(draft.Existing))
		larger := slices.DeleteFunc(slices.Clone(kept), func(m *lake.Manifest) bool { return tier(len(m.Entries)) <= own })
		if len(kept)-len(larger) < fanIn-1 {
			break
		}
		for _, m := range kept {
			if tier(len(m.Entries)) <= own {
				absorb(m)
			}
		}
		kept = larger
	}
	return draft, kept
}
