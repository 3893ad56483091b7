package lake

import (
	"cmp"

	icetable "github.com/apache/iceberg-go/table"
)

// A Tally counts files and what they hold.
type Tally struct {
	DataFiles, Records   int64
	DeleteFiles, Deletes int64
	Bytes                int64
}

// TallyOf reads a snapshot's totals from its summary. A nil snapshot has none.
func TallyOf(s *icetable.Snapshot) Tally {
	if s == nil {
		return Tally{}
	}
	total := func(name string) int64 { return s.Summary.Properties.GetInt64("total-"+name, 0) }
	return Tally{total("data-files"), total("records"), total("delete-files"), total("position-deletes"), total("files-size")}
}

// Add counts files. A deletion vector counts as a file, of its own size and not its Puffin file's.
func (t *Tally) Add(files ...*File) {
	for _, f := range files {
		if f.Kind == Data {
			t.DataFiles, t.Records = t.DataFiles+1, t.Records+f.Rows
		} else {
			t.DeleteFiles, t.Deletes = t.DeleteFiles+1, t.Deletes+f.Rows
		}
		t.Bytes += cmp.Or(f.Length, f.Size)
	}
}
