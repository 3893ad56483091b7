package warehouse

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting has the disk begin on a file's changed pages, and does not wait for it.
func startWriting(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a hint: the file's sync reports any failure
}
