//go:build deploy

// Package deploy validates the files in deploy/ and the archives in bin/dist.
// Run it with `make deploy-check`, which builds the archives and installs the tools.
package deploy

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/poll"
)

// root is the checkout.
var root string

func TestMain(m *testing.M) {
	var err error
	code := 1
	if root, err = filepath.Abs("../.."); err == nil {
		code = m.Run()
		err = testenv.CloseShared()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deployed is the path of a file in deploy/.
func deployed(name string) string { return filepath.Join(root, "deploy", name) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// edit replaces pairs of old and new text. It fails if an old one is missing, so
// that a test cannot go on passing for a file that has changed under it.
func edit(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("%q is not in:\n%s", pairs[i], text)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// try runs a tool in dir.
func try(t *testing.T, dir string, args ...string) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

// tool requires a tool to succeed, and returns its standard output.
func tool(t *testing.T, dir string, args ...string) string {
	t.Helper()
	stdout, stderr, err := try(t, dir, args...)
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// refuses shows that a validator looks: it must fail on a spoilt file, and name the mistake.
func refuses(t *testing.T, mistake string, args ...string) {
	t.Helper()
	stdout, stderr, err := try(t, root, args...)
	if err == nil || !strings.Contains(stdout+stderr, mistake) {
		t.Fatalf("%s: want a failure that names %q, got %v\n%s%s", strings.Join(args, " "), mistake, err, stdout, stderr)
	}
}

// serve runs a server until the test ends.
func serve(t *testing.T, args ...string) {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = &log, &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		if err := cmd.Wait(); t.Failed() {
			t.Logf("%s ended with %v:\n%s", args[0], err, log.Bytes()[max(0, log.Len()-3000):])
		}
	})
}

func freeAddr(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func until(t *testing.T, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	must(t, poll.Until(ctx, check))
}
