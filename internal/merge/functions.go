package merge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazildb/frazil/internal/row"
)

// A step joins a value that is not null with a column's value so far, which may be. It appends the result to dst, or
// gives one of its arguments and says that it has kept that.
type step func(dst, sofar, value []byte) (result []byte, kept bool, err error)

// A function is an aggregate, compiled for a column's type.
type function struct {
	name       string
	fold, undo step // undo is nil if there is no way back
	check      func(value []byte) error
	start      []byte // a new row's value before the first fold
	keepsNull  bool   // a new row's value is the write's, even null
	setsNull   bool   // an explicit null is a value like any other
}

func (f *function) admit(value []byte, retract bool) error {
	if retract && f.undo == nil {
		return fmt.Errorf("%s cannot be undone: leave the column out of a retraction", f.name)
	}
	if f.check != nil {
		return f.check(value)
	}
	return nil
}

// choose makes the step that takes the new value where better says so, or there was none.
func choose(better func(value, sofar []byte) bool) step {
	return func(_, sofar, value []byte) ([]byte, bool, error) {
		if sofar == nil || better(value, sofar) {
			return value, true, nil
		}
		return sofar, true, nil
	}
}

func takeNew(_, _, value []byte) ([]byte, bool, error) { return value, true, nil }
func keepOld(_, sofar, _ []byte) ([]byte, bool, error) { return sofar, true, nil }

func firstNonNull(_, sofar, value []byte) ([]byte, bool, error) {
	if sofar == nil {
		return value, true, nil
	}
	return sofar, true, nil
}

// A retraction leaves the columns that only describe a row, so that a write can be sent again as it was to undo it.
func lastNonNull() function { return function{fold: takeNew, undo: firstNonNull} }

const functionNames = "sum, product, count, min, max, first, last, first_non_null, last_non_null, bool_and, bool_or, " +
	"listagg, listagg(DELIMITER), collect, merge_map, rbm32 and rbm64"

func compile(text string, t *row.Type) (f function, _ error) {
	name, delimiter := text, ","
	if inner, found := strings.CutPrefix(text, "listagg("); found && strings.HasSuffix(inner, ")") {
		name, delimiter = "listagg", inner[:len(inner)-1]
	}
	var takes []row.Kind // nil for any
	numbers := []row.Kind{row.Int, row.Long, row.Float, row.Double, row.Decimal}
	switch name {
	case "sum":
		f, takes = sum(t), numbers
	case "product":
		f, takes = product(t), numbers
	case "count":
		f, takes = count(t), numbers[:2]
	case "min", "max":
		sign := map[string]int{"min": -1, "max": 1}[name]
		if f.fold = choose(func(value, sofar []byte) bool { return sign*t.Compare(value, sofar) > 0 }); t.Nested() {
			takes = []row.Kind{}
		}
	case "first":
		f = function{fold: keepOld, undo: keepOld, keepsNull: true}
	case "last":
		f = function{fold: takeNew, undo: keepOld, setsNull: true}
	case "first_non_null":
		f = function{fold: firstNonNull, undo: keepOld}
	case "last_non_null":
		f = lastNonNull()
	case "bool_and", "bool_or":
		decisive := map[string]byte{"bool_and": 0, "bool_or": 1}[name]
		f.fold, takes = choose(func(value, _ []byte) bool { return value[0] == decisive }), []row.Kind{row.Boolean}
	case "listagg":
		f.fold, takes = concatenate(delimiter), []row.Kind{row.String}
	case "collect":
		f, takes = function{fold: concatenate(""), undo: removeElements(t)}, []row.Kind{row.List}
	case "merge_map":
		f, takes = function{fold: mergeMaps(t, true), undo: mergeMaps(t, false)}, []row.Kind{row.Map}
	case "rbm32", "rbm64":
		f, takes = bitmapUnion(BitmapBits(name)), []row.Kind{row.Binary}
	default:
		return f, fmt.Errorf("the aggregate %q is unknown; there are %s", text, functionNames)
	}
	if f.name = name; takes != nil && !slices.Contains(takes, t.Kind) {
		return f, fmt.Errorf("%s does not apply to the type %s", name, t)
	}
	return f, nil
}
