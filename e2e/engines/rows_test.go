//go:build engines

package engines_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// A row holds values in Frazil's JSON spelling. Numbers compare by their text, so -0.0 is not 0.0, and no long is rounded.
type row = map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// parse decodes a run of JSON values.
func parse[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for decoder.More() {
		var value T
		must(t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

// spell gives a value's JSON, with the keys of its objects in order.
func spell(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

// integer gives a number that an engine or the server sent.
func integer(t *testing.T, value any) int64 {
	t.Helper()
	number, _ := value.(json.Number)
	n, err := number.Int64()
	if err != nil {
		t.Fatalf("%v is not an integer", value)
	}
	return n
}

// differences compares rows in any order, counting duplicates.
func differences(t *testing.T, got, want []row) (lines []string) {
	t.Helper()
	surplus := map[string]int{}
	for _, r := range got {
		surplus[spell(t, r)]++
	}
	for _, r := range want {
		surplus[spell(t, r)]--
	}
	for text, n := range surplus {
		if n > 0 {
			lines = append(lines, "unexpected "+text)
		} else if n < 0 {
			lines = append(lines, "missing    "+text)
		}
	}
	slices.Sort(lines)
	return lines
}

func sameRows(t *testing.T, what string, got, want []row) {
	t.Helper()
	if lines := differences(t, got, want); len(lines) > 0 {
		t.Errorf("%s: got %d rows, want %d:\n%s", what, len(got), len(want), strings.Join(lines[:min(10, len(lines))], "\n"))
	}
}

// equal compares two values by their JSON.
func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if got, want := spell(t, got), spell(t, want); got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}
