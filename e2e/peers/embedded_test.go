package peers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazildb/frazil/internal/bench"
)

const loadBatch = 1_000_000

// An embedded is a peer that is a library, in a process of its own. embedded/peer.py describes what the two say.
type embedded struct {
	process   *exec.Cmd
	commands  io.WriteCloser
	answers   *bufio.Reader
	batchFile string
}

func embeddedCommand(t *testing.T, name, temporary string) []string {
	sources, err := filepath.Abs(filepath.Join("e2e", "peers", "embedded"))
	require.NoError(t, err)
	if name != "paimon" {
		return []string{filepath.Join(installed, "venv", "bin", "python"), "-B", filepath.Join(sources, name+"_peer.py")}
	}
	// Spark's jars supply Arrow and Hadoop.
	sparkJars, err := filepath.Glob(filepath.Join(installed, "venv", "lib", "*", "site-packages", "pyspark", "jars"))
	require.NoError(t, err)
	require.Len(t, sparkJars, 1)
	return []string{
		"java", fmt.Sprintf("-Xmx%dm", memoryMiB(t)), "-XX:+UseParallelGC", "-Djava.io.tmpdir=" + temporary,
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "-Dio.netty.tryReflectionSetAccessible=true",
		"-classpath", filepath.Join(installed, "paimon", "*") + ":" + filepath.Join(sparkJars[0], "*"), filepath.Join(sources, "PaimonPeer.java"),
	}
}

func startEmbedded(ctx context.Context, t *testing.T, name string) *embedded {
	dir := t.TempDir()
	command := append(embeddedCommand(t, name, dir), fmt.Sprint(memoryMiB(t)))
	e := &embedded{batchFile: filepath.Join(dir, "batch.arrows")}
	e.process = exec.CommandContext(ctx, command[0], command[1:]...)
	e.process.Dir, e.process.Stderr, e.process.WaitDelay = dir, t.Output(), 30*time.Second
	e.process.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "TMPDIR="+dir)
	var err error
	e.commands, err = e.process.StdinPipe()
	require.NoError(t, err)
	answers, err := e.process.StdoutPipe()
	require.NoError(t, err)
	e.answers = bufio.NewReader(answers)
	require.NoError(t, e.process.Start())
	t.Cleanup(func() { _ = e.process.Wait() }) // ctx has ended by then, and so has the process
	return e
}

// stage puts rows where the peer's next command finds them.
func (e *embedded) stage(batch *bench.Batch, changes []change) error {
	_ = os.Remove(e.batchFile) // the peer may still have the last one mapped
	file, err := os.Create(e.batchFile)
	if err != nil {
		return err
	}
	return errors.Join(writeArrow(file, batch, changes), file.Close())
}

func (e *embedded) do(command string) (answer string, err error) {
	if _, err = io.WriteString(e.commands, command+"\n"); err == nil {
		answer, err = e.answers.ReadString('\n')
	}
	if err != nil {
		return "", fmt.Errorf("the peer ended at %s: %w", command, err)
	}
	return strings.TrimSpace(answer), nil
}

func (e *embedded) mustDo(t *testing.T, command string) string {
	answer, err := e.do(command)
	require.NoError(t, err)
	return answer
}

func (e *embedded) load(t *testing.T, m *model) {
	buffer := make([]change, min(loadBatch, len(m.versions)))
	batch := bench.NewBatch(len(buffer))
	for from := 0; from < len(m.versions); from += len(buffer) {
		require.NoError(t, e.stage(batch, m.firstRows(buffer, from)))
		e.mustDo(t, "load")
	}
	e.mustDo(t, "loaded")
}

// embeddedUpdates counts only the time that the peer spends on its statements, and not that of making their rows.
func embeddedUpdates(ctx context.Context, t *testing.T, name string) result {
	m, size, limit := newModel(*keys, *clients, uniform), min(*peerBatch, *keys/10), *peerDuration
	if name == "parquet" { // which would fill the disk
		m, size, limit = newModel(0, *clients, inserts), 2*size, min(limit, 5*time.Second)
	}
	e := startEmbedded(ctx, t, name)
	version := e.mustDo(t, "version")
	phase("the load", func() { e.load(t, m) })

	share := max(1, size/len(m.lanes))
	batch := bench.NewBatch(share * len(m.lanes))
	var changes []change
	var busy time.Duration
	write := func() (rows int, _ error) {
		changes = changes[:0]
		for _, l := range m.lanes {
			changes = append(changes, l.next(share)...)
		}
		if err := e.stage(batch, m.lastOfEach(changes)); err != nil {
			return 0, err
		}
		began := time.Now()
		_, err := e.do("write")
		busy += time.Since(began)
		return len(changes), err
	}
	if name == "spark" || name == "paimon" { // for the JVM's compiler
		_, err := write()
		require.NoError(t, err)
		busy = 0
	}
	r := measure(t, e.process.Process.Pid, func() (tally, error) { return drive(ctx, limit, []step{write}) })
	r.Seconds, r.Rate = busy.Seconds(), float64(r.Rows)/busy.Seconds()
	r.Note = fmt.Sprintf("%s; %.2f s a commit", version, busy.Seconds()/float64(r.Requests))

	phase("the check", func() {
		e.mustDo(t, "scan")
		var found digest
		require.NoError(t, found.addArrow(e.answers))
		require.NoError(t, found.compare(m.digest()))
	})
	return r
}
