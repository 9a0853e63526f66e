package testenv_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

const asParent = "TESTENV_AS_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(asParent) != "" {
		if err := holdServer(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

type server interface {
	Addr() string
	PID() int
	LogPath() string
	Start(context.Context) error
	Stop() error
	Kill() error
	Close() error
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closeLater(t *testing.T, s server) {
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
}

// checkLifeCycle kills, restarts, stops and closes a server. The data it holds must survive the kill.
func checkLifeCycle(t *testing.T, s server, checkData func()) {
	t.Helper()
	if s.Start(t.Context()) == nil {
		t.Error("a running server was started again")
	}
	addr, pid := s.Addr(), s.PID()
	must(t, s.Kill())
	checkDown(t, s, pid)

	must(t, s.Start(t.Context()))
	if s.Addr() != addr || s.PID() == pid || s.PID() == 0 {
		t.Fatalf("restarted at %s as %d, was at %s as %d", s.Addr(), s.PID(), addr, pid)
	}
	checkData()

	// Stop has to work on a server that a test left frozen.
	pid = s.PID()
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	must(t, s.Stop())
	checkDown(t, s, pid)

	must(t, s.Close())
	if _, err := os.Stat(filepath.Dir(s.LogPath())); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder of a closed server: %v, want it gone", err)
	}
	if s.Start(t.Context()) == nil {
		t.Error("a closed server was started")
	}
}

func checkDown(t *testing.T, s server, pid int) {
	t.Helper()
	if s.PID() != 0 {
		t.Errorf("PID is %d while the server is down", s.PID())
	}
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("process %d is still there (%v)", pid, err)
	}
	if listening(s.Addr()) {
		t.Errorf("%s still accepts connections", s.Addr())
	}
}

func listening(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, 5*time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	return true
}

// holdServer is the body of the process that TestServerDiesWithItsParent kills.
func holdServer() error {
	type result struct {
		mysql *testenv.MySQL
		err   error
	}
	started := make(chan result)
	go func() {
		runtime.LockOSThread() // never unlocked, so this thread ends with the goroutine
		mysql, err := testenv.StartMySQL(context.Background(), testenv.MySQLOptions{})
		started <- result{mysql, err}
	}()
	r := <-started
	if r.err != nil {
		return r.err
	}
	fmt.Println(r.mysql.Addr(), r.mysql.LogPath())
	_, err := io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, r.mysql.Close())
}
