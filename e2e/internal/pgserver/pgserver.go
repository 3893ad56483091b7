// Package pgserver runs PostgreSQL for tests, from the folder of programs that FRAZIL_TEST_POSTGRES names.
package pgserver

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Server is a PostgreSQL server on a loopback port, which trusts the user postgres.
type Server struct {
	Port string

	cmd *exec.Cmd
}

// Program gives the path of one of PostgreSQL's programs.
func Program(name string) string { return filepath.Join(os.Getenv("FRAZIL_TEST_POSTGRES"), name) }

// Start makes a server with settings such as "fsync=off", which lasts as long as the test.
func Start(t testing.TB, settings ...string) *Server {
	dir, err := os.MkdirTemp("", "frazil-postgres-") // another user cannot reach into t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	owner := unprivileged(t, dir)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(Program(name), append(args, "-D", dir)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	output, err := command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)

	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &Server{Port: strconv.Itoa(free.Addr().(*net.TCPAddr).Port)}
	require.NoError(t, free.Close())
	s.cmd = command("postgres", "-p", s.Port, "-h", "127.0.0.1", "-k", "")
	for _, setting := range settings {
		s.cmd.Args = append(s.cmd.Args, "-c", setting)
	}
	s.cmd.Stderr = t.Output()
	require.NoError(t, s.cmd.Start())
	t.Cleanup(func() {
		_ = s.cmd.Process.Signal(syscall.SIGQUIT)
		_ = s.cmd.Wait()
	})
	ready := func() bool { return exec.Command(Program("pg_isready"), "-h", "127.0.0.1", "-p", s.Port).Run() == nil }
	require.Eventually(t, ready, time.Minute, 50*time.Millisecond)
	return s
}

// Pid is the id of the process whose children the others are.
func (s *Server) Pid() int { return s.cmd.Process.Pid }

// unprivileged gives a folder to the user nobody if the test runs as root, which PostgreSQL refuses to.
func unprivileged(t testing.TB, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	var owner syscall.Credential
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &owner.Uid, &owner.Gid)
	require.NoError(t, err)
	require.NoError(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	return &owner
}
