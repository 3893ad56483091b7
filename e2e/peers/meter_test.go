package peers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// A step makes one request, and gives its number of rows, or 0 if none are left.
type step func() (rows int, _ error)

func forEach(clients int, connect func(client int) step) (steps []step) {
	for i := range clients {
		steps = append(steps, connect(i))
	}
	return steps
}

// A tally is what some clients did.
type tally struct{ rows, requests int64 }

// drive repeats each step in a client of its own, at least once and until the time is over.
func drive(ctx context.Context, d time.Duration, steps []step) (tally, error) {
	var rows, requests atomic.Int64
	end := time.Now().Add(d)
	group, ctx := errgroup.WithContext(ctx)
	for _, next := range steps {
		group.Go(func() error {
			for ctx.Err() == nil {
				n, err := next()
				if err != nil || n == 0 {
					return err
				}
				rows.Add(int64(n))
				requests.Add(1)
				if time.Now().After(end) {
					break
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return tally{rows.Load(), requests.Load()}, err
}

// measure times some work, and the use of the processor by a system and by this process.
func measure(t *testing.T, pid int, work func() (tally, error)) result {
	system, own, began := cpuOfTree(t, pid), ownCPU(t), time.Now()
	done, err := work()
	seconds := time.Since(began).Seconds()
	require.NoError(t, err)
	perRow := func(d time.Duration) float64 { return d.Seconds() * 1e6 / float64(done.rows) }
	return result{
		Rows: done.rows, Requests: done.requests, Seconds: seconds, Rate: float64(done.rows) / seconds,
		ClientMicros: perRow(ownCPU(t) - own), SystemMicros: perRow(cpuOfTree(t, pid) - system),
	}
}

func ownCPU(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cpuOfTree adds up the user and system time of a process and its descendants, ended or not, from Linux's /proc.
func cpuOfTree(t *testing.T, root int) time.Duration {
	const tick, parentField, firstTimeField = 10 * time.Millisecond, 1, 11
	paths, err := filepath.Glob("/proc/[0-9]*/stat")
	require.NoError(t, err)
	children, used := make(map[string][]string), make(map[string]time.Duration)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			continue // it has just ended
		}
		pid, fields := filepath.Base(filepath.Dir(path)), strings.Fields(string(text[strings.LastIndex(string(text), ")")+1:]))
		children[fields[parentField]] = append(children[fields[parentField]], pid)
		for _, field := range fields[firstTimeField : firstTimeField+4] {
			ticks, err := strconv.Atoi(field)
			require.NoError(t, err)
			used[pid] += time.Duration(ticks) * tick
		}
	}
	require.Contains(t, used, strconv.Itoa(root), "the system has ended")
	var total time.Duration
	for left := []string{strconv.Itoa(root)}; len(left) > 0; left = append(left[1:], children[left[0]]...) {
		total += used[left[0]]
	}
	return total
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// phase reports how long something took that is not measured.
func phase(name string, do func()) {
	began := time.Now()
	do()
	progress("  %s took %.1f s", name, time.Since(began).Seconds())
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
