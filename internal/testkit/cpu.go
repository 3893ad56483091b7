package testkit

import (
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkCPU calls do from some goroutines at once, and reports the whole process's CPU time for each call. Unlike the
// clock's time, that includes work in the background, and changes little with what else the machine is doing.
func BenchmarkCPU(b *testing.B, callers int, do func()) {
	used := func() int64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	var calls atomic.Int64
	var calling sync.WaitGroup
	before := used()
	for range callers {
		calling.Go(func() {
			for calls.Add(1) <= int64(b.N) {
				do()
			}
		})
	}
	calling.Wait()
	b.ReportMetric(float64(used()-before)/float64(b.N), "cpu-ns/op")
}
