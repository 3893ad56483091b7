package merge

import (
	"bytes"
	"slices"

	"github.com/frazildb/frazil/internal/row"
)

// concatenate joins text, and also lists, which are runs of their elements.
func concatenate(delimiter string) step {
	return func(dst, sofar, value []byte) ([]byte, bool, error) {
		if sofar == nil {
			return value, true, nil
		}
		return append(append(append(dst, sofar...), delimiter...), value...), false, nil
	}
}

// elements gives the bytes of each element of a list or map.
func elements(t *row.Type, value []byte) (all [][]byte) {
	for values := t.NewValues(); len(value) > 0; {
		rest := t.Split(value, values)
		all, value = append(all, value[:len(value)-len(rest)]), rest
	}
	return all
}

// removeElements takes each of a list's elements out of the list so far, where it last occurs.
func removeElements(t *row.Type) step {
	return func(dst, sofar, value []byte) ([]byte, bool, error) {
		if sofar == nil {
			return nil, true, nil
		}
		unwanted, kept := make(map[string]int), elements(t, sofar)
		for _, element := range elements(t, value) {
			unwanted[string(element)]++
		}
		for i, element := range slices.Backward(kept) {
			if unwanted[string(element)] > 0 {
				unwanted[string(element)]--
				kept[i] = nil
			}
		}
		for _, element := range kept {
			dst = append(dst, element...)
		}
		return dst, false, nil
	}
}

// mergeMaps puts a map's entries in the map so far, or takes its keys out. Both are in the order of their keys.
func mergeMaps(t *row.Type, put bool) step {
	return func(dst, sofar, value []byte) ([]byte, bool, error) {
		if sofar == nil && !put {
			return nil, true, nil
		}
		values := t.NewValues()
		keyOf := func(entry []byte) []byte {
			t.Split(entry, values)
			return t.Fields[0].AppendKey(nil, values[0])
		}
		present := elements(t, sofar)
		for _, entry := range elements(t, value) {
			at, found := slices.BinarySearchFunc(present, keyOf(entry), func(e, key []byte) int { return bytes.Compare(keyOf(e), key) })
			for _, earlier := range present[:at] {
				dst = append(dst, earlier...)
			}
			if present = present[at:]; found {
				present = present[1:]
			}
			if put {
				dst = append(dst, entry...)
			}
		}
		for _, later := range present {
			dst = append(dst, later...)
		}
		return dst, false, nil
	}
}
