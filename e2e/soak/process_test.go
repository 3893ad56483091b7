package soak

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/e2e/internal/binary"
)

// A process is a server with a budget of memory, whose use of the machine is read from Linux's /proc.
type process struct {
	*binary.Server
	t         *testing.T
	budgetMiB float64
}

func serve(t *testing.T, memory string, flags ...string) *process {
	budget, err := humanize.ParseBytes(memory)
	require.NoError(t, err)
	return &process{Server: frazil.Serve(t, append(flags, "--memory", memory)...), t: t, budgetMiB: float64(budget) / (1 << 20)}
}

// numberAfter gives the nth word after a mark in one of the process's files.
func (p *process) numberAfter(file, mark string, n int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Pid(), file))
	require.NoError(p.t, err)
	_, rest, found := strings.Cut(string(text), mark)
	require.True(p.t, found, "the server has ended")
	number, err := strconv.ParseFloat(strings.Fields(rest)[n], 64)
	require.NoError(p.t, err)
	return number
}

func (p *process) residentMiB() float64 { return p.numberAfter("status", "VmRSS:", 0) / 1024 }
func (p *process) peakMiB() float64     { return p.numberAfter("status", "VmHWM:", 0) / 1024 }

// cpuSeconds adds user and system time, which /proc counts in hundredths of a second.
func (p *process) cpuSeconds() float64 {
	return (p.numberAfter("stat", ")", 11) + p.numberAfter("stat", ")", 12)) / 100
}

// meter gives a function that describes the process's use of the machine from now until it is called.
func (p *process) meter() func() string {
	began, cpu := time.Now(), p.cpuSeconds()
	return func() string {
		return fmt.Sprintf("server %.3f cores, %.0f MiB resident, peak %.0f", (p.cpuSeconds()-cpu)/time.Since(began).Seconds(), p.residentMiB(), p.peakMiB())
	}
}

// checkPeak must precede the end of each process. A failure lets the test go on, as its other figures still count.
func (p *process) checkPeak() {
	p.t.Helper()
	peak := p.peakMiB()
	p.t.Logf("peak memory: %.0f MiB, %.2f of the budget", peak, peak/p.budgetMiB)
	assert.LessOrEqual(p.t, peak, 1.25*p.budgetMiB, "peak resident MiB")
}

func (p *process) logFolders() {
	p.t.Helper()
	size := func(name string) float64 { return folderMB(filepath.Join(p.Data, name)) }
	p.t.Logf("folders: hot %.0f MB, warehouse %.0f MB, log %.0f MB", size("hot"), size("warehouse"), size("log"))
}

// folderMB passes over errors, since the server deletes files meanwhile.
func folderMB(folder string) (size float64) {
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += float64(info.Size()) / 1e6
		}
		return nil
	})
	return size
}

func perSecond(n int, since time.Time) float64 { return float64(n) / time.Since(since).Seconds() }
