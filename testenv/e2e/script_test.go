package e2e

import (
	"database/sql"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// TestScripts runs every case in testdata. README.md describes the commands.
func TestScripts(t *testing.T) { runScripts(t, "testdata") }

// TestScriptsSerial runs, before any parallel case, the scripts that drop tables with the binlog off.
// That costs a reconcile to a pipeline on the same server whose table has just been altered.
func TestScriptsSerial(t *testing.T) {
	eachScript(t, filepath.Join("testdata", "serial"), func(t *testing.T, names []string, test func(r *rig)) {
		for _, name := range modesToRun(names) {
			t.Run(name, func(t *testing.T) { test(rigInMode(t, name)) })
		}
	})
}

func runScripts(t *testing.T, dir string) {
	t.Parallel()
	eachScript(t, dir, inModes)
}

// eachScript has run play each script of a folder in the modes that it names.
func eachScript(t *testing.T, dir string, run func(t *testing.T, names []string, test func(r *rig))) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts found: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			steps, err := parseScript(string(text))
			if err != nil {
				t.Fatalf("%s:%v", path, err)
			}
			names := []string{"plain"}
			if steps[0].name == "also" {
				names, steps = append(names, steps[0].args...), steps[1:]
			}
			run(t, names, func(r *rig) { runScript(r, path, steps) })
		})
	}
}

// command is what a script's line can name. A new one needs an entry in commands
// and a row in README.md.
type command struct {
	run              func(s *script, st step)
	minArgs, maxArgs int
	body             bodyRule
}

type bodyRule int

const (
	noBody bodyRule = iota
	needsBody
	mayHaveBody
)

const many = math.MaxInt

var commands = map[string]command{
	"sql":    {(*script).runSQL, 0, 1, needsBody},
	"config": {(*script).writeConfig, 0, 0, needsBody},
	"http":   {(*script).request, 3, 3, mayHaveBody},

	"tidemark": {(*script).invoke, 1, many, noBody},
	"exit":     {(*script).invokeExpecting, 2, many, noBody},
	"start":    {(*script).startProcess, 0, many, noBody},
	"stop":     {(*script).stopProcess, 0, 1, noBody},
	"kill":     {(*script).killProcess, 0, 1, noBody},
	"wait":     {(*script).barrier, 0, 0, noBody},
	"logs":     {(*script).awaitLog, 2, 2, noBody},

	"trap":    {(*script).armTrap, 3, many, noBody},
	"await":   {(*script).awaitTrap, 1, 2, noBody},
	"release": {(*script).releaseTrap, 1, 1, noBody},

	"oracle":    {(*script).defineOracle, 1, 1, needsBody},
	"equal":     {(*script).checkEqual, 2, 2, noBody},
	"documents": {(*script).checkDocuments, 1, 1, needsBody},
	"arrives":   {(*script).checkArrives, 2, 2, needsBody},
	"search":    {(*script).checkSearch, 1, many, needsBody},
	"once":      {(*script).checkOnce, 2, 2, noBody},
	"writes":    {(*script).checkWrites, 3, 3, noBody},
	"touched":   {(*script).checkTouched, 1, many, noBody},
	"ran":       {(*script).checkRan, 1, many, noBody},
	"stdout":    {(*script).checkStdout, 1, 2, noBody},
	"stderr":    {(*script).checkStderr, 1, 2, noBody},
	"json":      {(*script).checkJSON, 2, 2, noBody},
}

// script is the state that a case's commands share.
type script struct {
	*rig
	sessions   map[string]*sql.Conn
	processes  map[string]*daemon
	namedTraps map[string]*trap.Trap
	oracles    map[string]string
	// stdout and stderr are from the last command, stopped process or HTTP response.
	stdout, stderr string
	// What touched and ran have reported: writes by index and id, the last job by kind.
	seenWrites map[[2]string]int
	seenJobs   map[string]int
}

func runScript(r *rig, path string, steps []step) {
	s := &script{
		rig: r, sessions: map[string]*sql.Conn{}, processes: map[string]*daemon{},
		namedTraps: map[string]*trap.Trap{}, oracles: map[string]string{},
		seenWrites: map[[2]string]int{}, seenJobs: map[string]int{},
	}
	for _, st := range steps {
		r.where = fmt.Sprintf("%s:%d: %s: ", path, st.line, st.name)
		st, applies := r.unguard(st)
		if !applies {
			continue
		}
		c := lookUp(s, "command", commands, st.name)
		switch {
		case len(st.args) < c.minArgs || len(st.args) > c.maxArgs:
			r.failf("wrong number of arguments")
		case c.body == needsBody && st.body == "":
			r.failf("needs indented lines below it")
		case c.body == noBody && st.body != "":
			r.failf("takes no indented lines")
		}
		c.run(s, st.expand(r.id))
	}
}

// expand returns a copy, since the modes of a script share its steps. Variables
// other than ID are left for the product to expand.
func (st step) expand(id string) step {
	out := step{line: st.line, name: st.name, body: strings.ReplaceAll(st.body, "${ID}", id)}
	for _, arg := range st.args {
		out.args = append(out.args, strings.ReplaceAll(arg, "${ID}", id))
	}
	return out
}

// arg returns an optional argument.
func (st step) arg(i int, fallback string) string {
	if i < len(st.args) {
		return st.args[i]
	}
	return fallback
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.must(err)
	return n
}

func lookUp[Value any](s *script, kind string, known map[string]Value, name string) Value {
	value, ok := known[name]
	if !ok {
		s.failf("no such %s: %q", kind, name)
	}
	return value
}
