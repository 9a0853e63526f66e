package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tree is the text of each file, by path.
type tree map[string]string

const declarations = `
type Op string

const Put Op = "put"

var ErrLost error

type Lease struct{ Owner string }

type State struct {
	Lease Lease
	Epoch int ` + "`json:\"epoch\"`" + `
}

func (s *State) Save(op Op) error { return nil }

type Store interface{ Load() (State, error) }

type Queue[T any] struct{ Items []T }

func Slot(id string) int { return 0 }
`

var released = tree{
	"go.mod":       "module m\ngo 1.26\n",
	"flow/flow.go": "package flow\n" + declarations,
	"sink/sink.go": `package sink
import "m/flow"
type Client struct{ Waiting flow.Queue[flow.Op] }
func (Client) Load() (flow.State, error) { return flow.State{}, nil }
func Open(flow.Lease) flow.Store { return Client{} }`,
	"rig/rig.go":                "package rig\nfunc Start() {}",
	"internal/secret/secret.go": "package secret\nfunc Gone() {}",
	"cmd/tool/main.go":          "package main\nfunc Gone() {}\nfunc main() {}",
}

// moved has the released API, with flow's types behind aliases and rig as a nested module.
var moved = tree{
	"go.mod":                  released["go.mod"],
	"internal/model/model.go": "package model\n" + declarations,
	"flow/flow.go": `package flow
import "m/internal/model"
type Op = model.Op
type Lease = model.Lease
type State = model.State
type Store = model.Store
type Queue[T any] = model.Queue[T]
const Put = model.Put
var ErrLost = model.ErrLost
func Slot(id string) int { return model.Slot(id) }`,
	"sink/sink.go": strings.NewReplacer("m/flow", "m/internal/model", "flow.", "model.").Replace(released["sink/sink.go"]),
	"rig/go.mod":   "module m/rig\ngo 1.26\n",
	"rig/rig.go":   released["rig/rig.go"],
}

func (files tree) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// edited replaces text in every file. Its arguments are pairs of old and new.
func (files tree) edited(t *testing.T, pairs ...string) tree {
	t.Helper()
	edited := tree{}
	for name, text := range files {
		edited[name] = strings.NewReplacer(pairs...).Replace(text)
	}
	if len(pairs) > 0 && maps.Equal(edited, files) {
		t.Fatalf("no file has any of %q", pairs)
	}
	return edited
}

func compare(t *testing.T, before, after tree) []string {
	t.Helper()
	broken, err := compareTrees(before.write(t), after.write(t))
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

func TestCompatibleChangesPass(t *testing.T) {
	for name, trees := range map[string][2]tree{
		"nothing":           {released, released},
		"a move":            {released, moved},
		"a move and a name": {released, moved.edited(t, "model.Op", "model.Verb", "type Op string", "type Verb string", "Put Op", "Put Verb", "op Op", "op Verb")},
		"a second move":     {moved, moved.edited(t, "model.Op", "model.Verb", "type Op string", "type Verb string", "Put Op", "Put Verb", "op Op", "op Verb")},
		"a new field":       {released, moved.edited(t, "Owner string", "Owner, Host string")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if broken := compare(t, trees[0], trees[1]); len(broken) > 0 {
				t.Errorf("reported:\n%s", strings.Join(broken, "\n"))
			}
		})
	}
}

func TestBreaksBehindAnAliasAreCaught(t *testing.T) {
	for want, edit := range map[string][]string{
		"m/flow.Lease.Owner: removed":                    {"Owner string", ""},
		"m/flow.State.Epoch: changed from int to int64":  {"Epoch int", "Epoch int64"},
		"m/flow.Queue.Items: removed":                    {"Items []T", ""},
		"m/flow.Lease: old is comparable, new is not":    {"Owner string", "Owner string; hosts []string"},
		"m/flow.State.Epoch: JSON name changed":          {`"epoch"`, `"term"`},
		"State).Save: removed":                           {") Save(", ") save("},
		"State).Save: changed from":                      {"Save(op Op)", "Save(op string)"},
		"m/flow.Put: removed":                            {"const Put = model.Put", ""},
		"m/flow.Put: changed from":                       {"Put Op =", "Put string ="},
		`m/flow.Put: value changed from "put" to "keep"`: {`"put"`, `"keep"`},
		"m/flow.ErrLost: changed from error to string":   {"ErrLost error", "ErrLost string"},
		"m/flow.Slot: removed":                           {"func Slot(id string) int { return model.Slot(id) }", ""},
		"m/flow.Slot: changed from":                      {"Slot(id string)", "Slot(id []byte)"},
		"Store.Close: added":                             {"interface{ Load", "interface{ Close(); Load", "func Open", "func (Client) Close() {}\nfunc Open"},
		"m/flow.Lease: removed":                          {"type Lease = model.Lease", ""},
		"m/sink.Open: changed from":                      {"type Lease = model.Lease", "type Lease model.Lease"},
		"m/rig.Start: removed":                           {"func Start()", "func Begin()"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			broken := compare(t, released, moved.edited(t, edit...))
			if !slices.ContainsFunc(broken, func(change string) bool { return strings.Contains(change, want) }) {
				t.Errorf("reported only:\n%s", strings.Join(broken, "\n"))
			}
		})
	}
}

func TestTreeThatCannotBeReadIsAnError(t *testing.T) {
	for name, files := range map[string]tree{"empty": {}, "not compiling": released.edited(t, "return 0", "return zero")} {
		if _, err := compareTrees(files.write(t), released.write(t)); err == nil {
			t.Errorf("a release that is %s passes", name)
		}
	}
}
