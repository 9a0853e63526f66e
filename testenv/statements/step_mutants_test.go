package statements

import "testing"

// stepMutants are for the tests of steps in package plan to catch. Random statements seldom need some of these rules.
var stepMutants = []mutant{
	{"direction of a predicate", "predicate.go", "&& required(o.within.relations, root)", ""},
	{"each half of OR", "steps.go", "if alternatives == nil {\n\t\t\t\treturn nil", "if alternatives == nil {\n\t\t\t\tcontinue"},
	{"each step of a union", "../watch/walk.go", "range r.use.Steps {", "range r.use.Steps[:1] {"},
	{"null in place of the row", "../watch/walk.go", "if s.OwnAbsent {", "if false {"},
	{"null in place of the parent", "../watch/walk.go", "(s.ParentAbsent || len(s.Parents) == 0) {", "len(s.Parents) == 0 {"},
	{"null in a step of NOT IN", "predicate.go", "if !truthOnly {", "if false {"},
	{"peers", "leaf.go", "if peers == nil || steps == nil {", "if true {"},
	{"every root", "../watch/lookup.go", "return rowsOf(g.Root(), func(string) string { return \"TRUE\" }), nil", "return rowsOf(g.Root(), func(string) string { return \"FALSE\" }), nil"},
	{"grouped text", "leaf.go", "(!own[i].merged || hasOneSpelling(origin.Column))", "true"},
	{"later pages", "../watch/pages.go", "keys, after = append(keys, found...), page.through", "keys, after = append(keys, found...), nil"},
	{"old row in a poll", "../watch/step.go", "if g.Polled &&", "if false &&"},
}

func TestEachPatchOfAStepApplies(t *testing.T) {
	for _, m := range stepMutants {
		m.overlay(t)
	}
}
