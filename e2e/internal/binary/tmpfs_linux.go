package binary

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// mountTmpfs mounts in the mount namespace of a child process, and gives the path through that child's root. The child
// ends when its input does, so the mount goes with the test even if the test is killed.
func mountTmpfs(t testing.TB, size int64) (_ string, refusals error) {
	dir := t.TempDir()
	for _, namespaces := range []*syscall.SysProcAttr{
		{Unshareflags: syscall.CLONE_NEWNS},
		{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		},
	} {
		pid, err := holdMount(t, namespaces, dir, size)
		if err == nil {
			return fmt.Sprintf("/proc/%d/root%s", pid, dir), nil
		}
		refusals = errors.Join(refusals, err)
	}
	return "", refusals
}

func holdMount(t testing.TB, namespaces *syscall.SysProcAttr, dir string, size int64) (pid int, _ error) {
	holder := exec.Command("sh", "-c", `mount -t tmpfs -o "size=$1" tmpfs "$2" && echo && read -r _`, "sh", fmt.Sprint(size), dir)
	var complaint bytes.Buffer
	holder.SysProcAttr, holder.Stderr = namespaces, &complaint
	input, err := holder.StdinPipe()
	if err != nil {
		return 0, err
	}
	mounted, err := holder.StdoutPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		return 0, err
	}
	if _, err := mounted.Read(make([]byte, 1)); err != nil {
		err = holder.Wait()
		return 0, fmt.Errorf("%w: %s", err, &complaint)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = holder.Wait() // read fails at the end of its input
	})
	return holder.Process.Pid, nil
}
