package budget

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"

	"github.com/frazildb/frazil/internal/fault"
)

// A Disk is the folder of the logs. Writes stop before it is full: JetStream does not recover from a failed write
// without a restart, and commits and trimming need some room in order to make more.
type Disk string

const maxReserve = 256 << 20

// Admit refuses unless bytes can be written and a reserve is still left.
func (d Disk) Admit(bytes int64) error {
	usage, err := vfs.Default.GetDiskUsage(string(d))
	if err != nil {
		return err
	}
	if needed := min(maxReserve, usage.TotalBytes/8) + uint64(bytes); usage.AvailBytes < needed {
		return fault.Unavailable.New("the disk of %s is nearly full, with %s free where writes need %s: make room, or lower --log-disk or frazil.files.grace",
			string(d), humanize.IBytes(usage.AvailBytes), humanize.IBytes(needed))
	}
	return nil
}

// HasRoom reports whether small writes may dip into the reserve.
func (d Disk) HasRoom() bool {
	usage, err := vfs.Default.GetDiskUsage(string(d))
	return err == nil && usage.AvailBytes >= 1<<20
}
