package row

import (
	"slices"
	"strings"
	"unicode"

	"github.com/apache/iceberg-go"
)

// Match finds the field of a struct that an input's name means, or returns -1.
func (t *Type) Match(name string) int {
	if i := t.Index(name); i >= 0 {
		return i
	}
	return Match(t.Iceberg.(iceberg.NestedType).Fields(), name)
}

// Match finds the field with a name, or else the only one that is Alike, or returns -1.
func Match(fields []iceberg.NestedField, name string) int {
	if i := slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return f.Name == name }); i >= 0 {
		return i
	}
	for _, spell := range []func(string) string{letters, words} {
		spelled := spell(name)
		means := func(f iceberg.NestedField) bool { return spell(f.Name) == spelled }
		if i := slices.IndexFunc(fields, means); i >= 0 && !slices.ContainsFunc(fields[i+1:], means) {
			return i
		}
	}
	return -1
}

// Namer gives a test of whether a name is Alike that of any field, which is quick however many there are.
func (t *Type) Namer() func(name string) bool {
	spellings := make(map[string]bool, len(t.Fields))
	for _, f := range t.Fields {
		spellings[letters(f.Name)], spellings[words(f.Name)] = true, true
	}
	return func(name string) bool { return spellings[letters(name)] || spellings[words(name)] }
}

// Alike reports whether two names have the same words, as "Order ID", "orderId" and "order_id" do.
func Alike(a, b string) bool { return letters(a) == letters(b) || words(a) == words(b) }

func letters(name string) string { return strings.ToLower(trimName(name)) }

func trimName(name string) string {
	return strings.TrimFunc(name, func(c rune) bool { return unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) })
}

// words spells a name in lower case, with an underscore between its words. One at either end stays: _id is not id.
func words(name string) string {
	if !strings.ContainsFunc(name, func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' }) && !strings.Contains(name, "__") {
		return name
	}
	var spelled strings.Builder
	var last rune
	for _, c := range trimName(name) {
		if c == '-' || unicode.IsSpace(c) {
			c = '_'
		}
		if unicode.IsUpper(c) && unicode.IsLower(last) {
			spelled.WriteByte('_')
		}
		if c != '_' || last != '_' {
			spelled.WriteRune(unicode.ToLower(c))
		}
		last = c
	}
	return spelled.String()
}
