// Package script plays end-to-end cases that are written as text files of commands.
package script

import (
	"database/sql"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// Run plays the scripts of a folder in parallel. ../../README.md describes the commands.
func Run(t *testing.T, dir string) {
	t.Parallel()
	Each(t, dir, rig.InModes)
}

// Each has run play each script of a folder in the modes that it names.
func Each(t *testing.T, dir string, run func(t *testing.T, names []string, test func(r *rig.Rig))) {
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
				names, steps = append(names, steps[0].Args...), steps[1:]
			}
			run(t, names, func(r *rig.Rig) { runScript(r, path, steps) })
		})
	}
}

// command is what a script's line can name. A new one needs an entry in commands
// and a row in ../../README.md.
type command struct {
	run              func(s *Script, st Step)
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
	"sql":    {(*Script).runSQL, 0, 1, needsBody},
	"config": {(*Script).writeConfig, 0, 0, needsBody},
	"http":   {(*Script).request, 3, 3, mayHaveBody},

	"tidemark": {(*Script).invoke, 1, many, noBody},
	"exit":     {(*Script).invokeExpecting, 2, many, noBody},
	"start":    {(*Script).startProcess, 0, many, noBody},
	"stop":     {(*Script).stopProcess, 0, 1, noBody},
	"kill":     {(*Script).killProcess, 0, 1, noBody},
	"wait":     {(*Script).barrier, 0, 0, noBody},
	"logs":     {(*Script).awaitLog, 2, 2, noBody},

	"trap":    {(*Script).armTrap, 3, many, noBody},
	"await":   {(*Script).awaitTrap, 1, 2, noBody},
	"release": {(*Script).releaseTrap, 1, 1, noBody},

	"model":    {(*Script).setModelFault, 1, 2, noBody},
	"faulted":  {(*Script).awaitModelFault, 0, 1, noBody},
	"embedded": {(*Script).checkEmbedded, 1, many, noBody},

	"oracle":    {(*Script).defineOracle, 1, 1, needsBody},
	"equal":     {(*Script).checkEqual, 2, 2, noBody},
	"documents": {(*Script).CheckDocuments, 1, 1, needsBody},
	"vectors":   {(*Script).checkVectors, 2, 2, needsBody},
	"causes":    {(*Script).awaitCauses, 0, many, noBody},
	"arrives":   {(*Script).checkArrives, 2, 2, needsBody},
	"search":    {(*Script).checkSearch, 1, many, needsBody},
	"once":      {(*Script).checkOnce, 2, 2, noBody},
	"writes":    {(*Script).checkWrites, 3, 3, noBody},
	"touched":   {(*Script).checkTouched, 1, many, noBody},
	"ran":       {(*Script).checkRan, 1, many, noBody},
	"stdout":    {(*Script).checkStdout, 1, 2, noBody},
	"stderr":    {(*Script).checkStderr, 1, 2, noBody},
	"json":      {(*Script).checkJSON, 2, 2, noBody},
}

// Script is the state that a case's commands share.
type Script struct {
	*rig.Rig
	sessions   map[string]*sql.Conn
	processes  map[string]*rig.Daemon
	namedTraps map[string]*trap.Trap
	oracles    map[string]string
	// stdout and stderr are from the last command, stopped process or HTTP response.
	stdout, stderr string
	// What touched and ran have reported: writes by index and id, the last job by kind.
	seenWrites map[[2]string]int
	seenJobs   map[string]int
	// The texts that embedded has reported, and the requests that had met a fault when the last was set.
	seenTexts, seenFaulted int
}

func runScript(r *rig.Rig, path string, steps []Step) {
	s := &Script{
		Rig: r, sessions: map[string]*sql.Conn{}, processes: map[string]*rig.Daemon{},
		namedTraps: map[string]*trap.Trap{}, oracles: map[string]string{},
		seenWrites: map[[2]string]int{}, seenJobs: map[string]int{},
	}
	for _, st := range steps {
		r.Where = fmt.Sprintf("%s:%d: %s: ", path, st.line, st.name)
		st, applies := unguard(r, st)
		if !applies {
			continue
		}
		c := lookUp(s, "command", commands, st.name)
		switch {
		case len(st.Args) < c.minArgs || len(st.Args) > c.maxArgs:
			r.Failf("wrong number of arguments")
		case c.body == needsBody && st.Body == "":
			r.Failf("needs indented lines below it")
		case c.body == noBody && st.Body != "":
			r.Failf("takes no indented lines")
		}
		c.run(s, st.expand(r.ID))
	}
}

// expand returns a copy, since the modes of a script share its steps. Variables
// other than ID are left for the product to expand.
func (st Step) expand(id string) Step {
	out := Step{line: st.line, name: st.name, Body: strings.ReplaceAll(st.Body, "${ID}", id)}
	for _, arg := range st.Args {
		out.Args = append(out.Args, strings.ReplaceAll(arg, "${ID}", id))
	}
	return out
}

// arg returns an optional argument.
func (st Step) arg(i int, fallback string) string {
	if i < len(st.Args) {
		return st.Args[i]
	}
	return fallback
}

func (s *Script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.Must(err)
	return n
}

func lookUp[Value any](s *Script, kind string, known map[string]Value, name string) Value {
	value, ok := known[name]
	if !ok {
		s.Failf("no such %s: %q", kind, name)
	}
	return value
}

// unguard takes a leading [KIND] off a step, and says whether the step is for this server.
func unguard(r *rig.Rig, st Step) (_ Step, applies bool) {
	kind, guarded := strings.CutPrefix(st.name, "[")
	if !guarded || len(st.Args) == 0 {
		return st, true
	}
	st.name, st.Args = st.Args[0], st.Args[1:]
	return st, r.ServerIs(strings.TrimSuffix(kind, "]"))
}
