package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	startTimeout = 4 * time.Minute
	stopTimeout  = time.Minute
	probeTimeout = 5 * time.Second
)

// server is the life cycle that MySQL, Kafka and Search share.
type server struct {
	name string
	addr string

	// These are unset for a server that the environment names.
	dir     *workDir
	ports   []reservedPort
	command func() *exec.Cmd
	pidFile string // set when the command is a launcher that forks the real server

	ready func(context.Context) error

	mu     sync.Mutex
	proc   *process
	pid    int
	closed bool
}

// allocate gives the server a folder and ports, of which the first is its address.
func (s *server) allocate(name string, ports int) error {
	s.name = name
	dir, err := newWorkDir()
	if err != nil {
		return err
	}
	s.dir = dir
	for range ports {
		port, err := reservePort()
		if err != nil {
			return err
		}
		s.ports = append(s.ports, port)
	}
	s.addr = s.ports[0].addr()
	return nil
}

// node is a server that is yet to start, with the number of its ports and the work that lays out its files.
type node struct {
	*server
	portCount int
	prepare   func() error
}

// startTogether allocates, prepares and starts servers, and leaves nothing behind if it cannot.
// All have their ports before any is prepared, and they start at once, as a quorum needs.
func startTogether(ctx context.Context, name string, nodes ...node) (err error) {
	if len(nodes) == 0 {
		return fmt.Errorf("a cluster of %s needs a node", name)
	}
	defer func() {
		for i := 0; err != nil && i < len(nodes); i++ {
			err = errors.Join(err, nodes[i].Close())
		}
	}()
	for _, n := range nodes {
		if err := n.allocate(name, n.portCount); err != nil {
			return fmt.Errorf("prepare %s: %w", name, err)
		}
	}
	starting, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		starting.Go(func() error {
			if err := n.prepare(); err != nil {
				return fmt.Errorf("prepare %s: %w", name, err)
			}
			return n.Start(ctx)
		})
	}
	return starting.Wait()
}

func (s *server) path(elem ...string) string {
	return filepath.Join(s.dir.path, filepath.Join(elem...))
}

// Addr is the server's host:port. It stays the same across restarts.
func (s *server) Addr() string { return s.addr }

// PID is the process to signal or measure. It is 0 while the server is stopped, and for a server
// that this process did not start.
func (s *server) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.running() {
		return 0
	}
	return s.pid
}

// LogPath is the file that holds the server's output, or "" if this process did not start it.
func (s *server) LogPath() string {
	if s.dir == nil {
		return ""
	}
	return s.path("server.log")
}

// Start starts a stopped or killed server on the same port and data, and waits until it answers.
func (s *server) Start(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.controllable(); err != nil {
		return err
	}
	if s.running() {
		return fmt.Errorf("%s at %s is already running: stop or kill it first", s.name, s.addr)
	}
	if err := s.launch(); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	if err := s.awaitReady(ctx); err != nil {
		killErr := s.proc.killGroup()
		return errors.Join(fmt.Errorf("start %s: %w; its log ends:\n%s", s.name, err, s.logTail()), killErr)
	}
	return nil
}

// Stop shuts the server down cleanly and keeps its data. A stopped server is left as it is.
func (s *server) Stop() error { return s.end(syscall.SIGTERM) }

// Kill ends the server as a crash would, and keeps its data.
func (s *server) Kill() error { return s.end(syscall.SIGKILL) }

// Close ends the server and removes its data. It leaves alone a server that this process did not start.
func (s *server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == nil || s.closed {
		return nil
	}
	s.closed = true
	// The data is about to go, so a clean shutdown would only cost time.
	errs := []error{s.signalAndWait(syscall.SIGKILL), s.dir.remove()}
	for _, port := range s.ports {
		errs = append(errs, port.release())
	}
	return errors.Join(errs...)
}

func (s *server) running() bool { return s.proc != nil && !s.proc.exited() }

func (s *server) controllable() error {
	switch {
	case s.dir == nil:
		return fmt.Errorf("%s at %s was not started by this process: a test that stops a server must start its own", s.name, s.addr)
	case s.closed:
		return fmt.Errorf("%s at %s is closed and its data is gone: use Stop or Kill to keep it", s.name, s.addr)
	}
	return nil
}

func (s *server) launch() error {
	log, err := os.OpenFile(s.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command()
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir.path, log, log
	if s.proc, err = spawn(cmd); err != nil {
		return err
	}
	s.pid = s.proc.pid
	return nil
}

func (s *server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := s.probe(ctx)
		if err == nil {
			return s.readPIDFile()
		}
		select {
		case <-s.proc.done:
			if s.proc.err != nil {
				return fmt.Errorf("it exited: %w", s.proc.err)
			}
			return errors.New("it exited before it answered")
		case <-ctx.Done():
			return fmt.Errorf("%w while it did not answer (%w)", ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s *server) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return s.ready(ctx)
}

func (s *server) readPIDFile() error {
	if s.pidFile == "" {
		return nil
	}
	text, err := os.ReadFile(s.pidFile)
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		return fmt.Errorf("%s holds %q, not a process id", s.pidFile, text)
	}
	s.pid = pid
	return nil
}

func (s *server) end(sig syscall.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.controllable(); err != nil {
		return err
	}
	return s.signalAndWait(sig)
}

// signalAndWait signals the server itself. A launcher exits after its server, so once the child
// has ended the port and the data are free.
func (s *server) signalAndWait(sig syscall.Signal) error {
	if !s.running() {
		return nil
	}
	// A test may have frozen the server, and then it would never act on SIGTERM.
	if err := errors.Join(sendSignal(s.pid, syscall.SIGCONT), sendSignal(s.pid, sig)); err != nil {
		return fmt.Errorf("stop %s: %w", s.name, err)
	}
	select {
	case <-s.proc.done:
		return nil
	case <-time.After(stopTimeout):
		err := fmt.Errorf("%s did not stop in %s and was killed; its log ends:\n%s", s.name, stopTimeout, s.logTail())
		return errors.Join(err, s.proc.killGroup())
	}
}

func (s *server) logTail() string {
	const window = 64 << 10
	log, err := os.Open(s.LogPath())
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return err.Error()
	}
	text, err := io.ReadAll(io.NewSectionReader(log, max(0, info.Size()-window), window))
	if err != nil {
		return err.Error()
	}
	return lastLines(string(text))
}

// attach checks that the server an environment variable names is there.
func (s *server) attach(ctx context.Context, name, addr, variable string) error {
	s.name, s.addr = name, addr
	_, _, err := net.SplitHostPort(addr)
	if err == nil {
		err = s.probe(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s names %s at %s, which does not answer: %w; start it, or unset the variable to have one started", variable, name, addr, err)
	}
	return nil
}
