package writer

// countTiers notes where a resolution has found its keys' rows.
func (w *Writer) countTiers(r *resolution) {
	var lake, absent int
	for i, s := range r.states {
		if s == fetched {
			lake++
		} else if s < settled {
			return // it has failed, or is tried again in smaller parts
		} else if r.entries[i].Row == nil {
			absent++
		}
	}
	switch r.purpose {
	case toLookUp:
		w.LookupTiers.Add(len(r.keys)-r.fromDisk-lake-absent, r.fromDisk, lake, absent)
	case toMerge: // whose rows in memory are the merging goroutine's to find
		w.MergeTiers.Add(0, r.fromDisk, lake, 0)
	}
}
