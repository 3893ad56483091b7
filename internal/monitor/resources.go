package monitor

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/frazildb/frazil/api"
)

func (m *Monitor) resources() api.Resources {
	disk, _ := vfs.Default.GetDiskUsage(string(m.Tables.Disk)) // attention has the failure, as the reason why writes are refused
	return api.Resources{
		MemoryBytes: residentBytes(), MemoryLimitBytes: m.Memory,
		DiskUsedBytes: int64(disk.UsedBytes), DiskFreeBytes: int64(disk.AvailBytes),
		LogBytes: m.survey.Load().logBytes, LogLimitBytes: m.Tables.LogDisk,
		BufferBytes: m.Tables.Writes.Used(), BufferLimitBytes: m.Buffers,
		CPUCoresUsed: m.history.cores(), CPUCores: runtime.GOMAXPROCS(0),
	}
}

// residentBytes asks Linux. Elsewhere it gives what Go's runtime holds, which leaves out Pebble's cache.
func residentBytes() int64 {
	var size, resident int64
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		if _, err := fmt.Sscan(string(text), &size, &resident); err == nil {
			return resident * int64(os.Getpagesize())
		}
	}
	held := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(held)
	return int64(held[0].Value.Uint64() - held[1].Value.Uint64())
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
