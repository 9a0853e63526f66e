package testenv_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

func TestServerDiesWithItsParent(t *testing.T) {
	// A short folder of our own: it holds a socket, and no other run may sweep it first.
	tmp, err := os.MkdirTemp("", "parent")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(tmp)) })
	t.Setenv("TMPDIR", tmp)

	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env, parent.Stderr = append(os.Environ(), asParent+"=1"), os.Stderr
	_, err = parent.StdinPipe() // it waits on this
	must(t, err)
	out, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	var addr, log string
	_, err = fmt.Fscan(out, &addr, &log)
	must(t, err)

	time.Sleep(300 * time.Millisecond)
	if !listening(addr) {
		t.Fatal("the server died with the thread that asked for it")
	}
	must(t, parent.Process.Kill())
	if parent.Wait() == nil {
		t.Fatal("the parent exited before it was killed")
	}
	for deadline := time.Now().Add(20 * time.Second); listening(addr); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server outlived its parent")
		}
	}

	// The next start removes what the dead process left, and nothing that is in use.
	live := startMySQL(t, testenv.MySQLOptions{})
	old := time.Now().Add(-time.Hour)
	must(t, os.Chtimes(filepath.Dir(log), old, old))
	must(t, os.Chtimes(filepath.Dir(live.LogPath()), old, old))
	startMySQL(t, testenv.MySQLOptions{})
	if _, err := os.Stat(log); !os.IsNotExist(err) {
		t.Errorf("the abandoned folder: %v, want it gone", err)
	}
	if _, err := os.Stat(live.LogPath()); err != nil {
		t.Errorf("the folder in use: %v", err)
	}
}
