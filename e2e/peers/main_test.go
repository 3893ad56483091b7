// Package peers measures the built binary beside other systems, on the same rows. README.md has the method.
package peers

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/e2e/internal/binary"
)

var (
	sectionNames = []string{"disk", "updates", "single", "latency", "lookups", "scale"}
	systemNames  = []string{"frazil", "skewed", "inserts", "json", "postgres", "duckdb", "pyiceberg", "delta", "spark", "paimon", "parquet"}

	sections = flag.String("sections", strings.Join(sectionNames, ","), "what to measure")
	systems  = flag.String("systems", strings.Join(systemNames, ","), "whom to measure; skewed, inserts and json are Frazil's variants")

	keys      = flag.Int("keys", 10_000_000, "of a table")
	smallKeys = flag.Int("small-keys", 0, "of the small table of scale (default a tenth of -keys)")
	largeKeys = flag.Int("large-keys", 0, "of the large table of scale (default ten times -keys)")

	duration      = flag.Duration("duration", 5*time.Minute, "of Frazil's and PostgreSQL's runs in updates and scale")
	largeDuration = flag.Duration("large-duration", 0, "of those runs on the large table of scale (default -duration)")
	peerDuration  = flag.Duration("peer-duration", time.Minute, "after which the other peers get no further batch")
	shortDuration = flag.Duration("short-duration", time.Minute, "of each run in single, latency and lookups")
	patience      = flag.Duration("patience", time.Hour, "what a run may take beyond -duration, with its load and its check")

	clients       = flag.Int("clients", 2, "that send batches")
	singleClients = flag.Int("single-clients", 64, "that send single rows")
	lookupClients = flag.Int("lookup-clients", 8, "that look up, before as many do as send single rows")
	frazilBatch   = flag.Int("batch", 10_000, "rows in a request to Frazil")
	postgresBatch = flag.Int("postgres-batch", 0, "rows in a commit of PostgreSQL (default the best of some trials)")
	peerBatch     = flag.Int("peer-batch", 100_000, "rows in a commit of the other peers")
	topRate       = flag.Float64("top-rate", 0, "rows a second, of which latency offers shares (default Frazil's rate of updates)")

	memory        = flag.String("memory", "4GiB", "of each system that has a setting for it")
	prebuilt      = flag.String("binary", "", "a frazil to measure (default one built from this checkout)")
	serveFlags    = flag.String("serve-flags", "", "further flags for frazil serve, between spaces")
	formatVersion = flag.Int("format-version", 0, "of Frazil's table (default the server's)")

	resultsFile = flag.String("results", ".cache/peers/results.json", "the file for the results")
	chartFile   = flag.String("chart", "", "measure nothing, and draw the updates of -results into this SVG file")
)

var (
	frazilBinary binary.Binary
	installed    = os.Getenv("FRAZIL_TEST_PEERS")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if installed != "" && *prebuilt == "" && *chartFile == "" {
		frazilBinary.Main(m)
		return
	}
	frazilBinary = binary.Binary(*prebuilt)
	m.Run()
}

// A session is one run of the command.
type session struct {
	report
	t       *testing.T
	ctx     context.Context
	systems []string
}

func TestPeers(t *testing.T) {
	if installed == "" {
		t.Skip("e2e/peers/run runs this")
	}
	if *chartFile != "" {
		require.NoError(t, drawChart(*resultsFile, *chartFile))
		return
	}
	chosen := choose(t, *sections, sectionNames)
	require.Positive(t, min(*clients, *singleClients, *lookupClients, *frazilBatch, *peerBatch), "clients and batches")
	require.Positive(t, min(*duration, *peerDuration, *shortDuration), "durations")
	require.GreaterOrEqual(t, *keys, 100*max(*clients, *singleClients), "-keys")

	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &session{report: newReport(), t: t, ctx: ctx, systems: choose(t, *systems, systemNames)}
	for i, section := range []func(){s.disk, s.updates, s.single, s.latency, s.lookups, s.scale} {
		if slices.Contains(chosen, sectionNames[i]) {
			section()
		}
	}
	s.judge()
	require.NoError(t, s.save(*resultsFile))
	require.NoError(t, s.print(os.Stdout))
	require.NoError(t, ctx.Err())
}

func choose(t *testing.T, list string, known []string) []string {
	chosen := strings.Split(list, ",")
	require.Subset(t, known, chosen)
	return chosen
}

// run gives a system the machine, and keeps what it measures unless its check fails. Its processes and data go
// when it ends.
func (s *session) run(system, name string, measure func(context.Context, *testing.T) []result) {
	if !slices.Contains(s.systems, system) || s.ctx.Err() != nil {
		return
	}
	s.t.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(s.ctx, *duration+*patience)
		defer cancel()
		progress("%s…", name)
		for _, r := range measure(ctx, t) {
			r.Name = strings.TrimSpace(name + " " + r.Name)
			progress("  %s: %s a second. %s", r.Name, whole(r.Rate), r.Note)
			s.Results = append(s.Results, r)
		}
		require.NoError(t, s.save(*resultsFile))
	})
}

func memoryMiB(t *testing.T) uint64 {
	size, err := humanize.ParseBytes(*memory)
	require.NoError(t, err)
	return size >> 20
}
