package statement

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/source/internal/watch"
)

const (
	// costOfScan is that of a step that no index can serve, on the scale of costToOne.
	costOfScan = 64
	// maxSteps is the most that one use can have.
	maxSteps = 16
)

// Session says how the session in which documents are read may differ from the one that follows steps.
type Session struct {
	// Zoned is set unless all times are in UTC, and OwnDates if sql_mode has its own idea of which dates exist.
	Zoned, OwnDates bool
}

// TraceSteps runs once all the SQL is known. Each use that no equality leads from gets the steps
// of a predicate if there are any, or leads to every root if no predicate ties it to the documents.
func (an *Analyser) TraceSteps(ctx context.Context, g *watch.Graph, session Session) error {
	t := &tracer{graph: g, session: session}
	for {
		u, steps, err := t.cheapest(ctx, an.requirements)
		if err != nil {
			return err
		}
		if u == nil {
			break
		}
		u.StepTo(steps)
		an.Trace(g, false)
	}
	tied := t.tied(an.requirements)
	for _, u := range g.Uses {
		switch why, found := tied[u]; {
		case !u.Untraced:
		case found:
			u.Why = obstacles[why]
		default:
			g.LeadToEveryRoot(u)
		}
	}
	return t.narrowJoins(ctx, an.requirements)
}

type tracer struct {
	graph   *watch.Graph
	session Session
}

// option is steps of which a row must take one to have an effect.
type option struct {
	use   *watch.Use
	steps []step
}

// step is a watch.Step that is being put together.
type step struct {
	watch.Step
	// picked is set if a value is one that an aggregate, a subquery or a UNION picked, so that no other need be from the same row.
	picked bool
}

// links reports whether the step compares a row with one that is nearer the root.
func (s step) links() bool { return len(s.Own) > 0 && len(s.Parents) > 0 && !s.ToPeers }

// cheapest returns the next use to be traced, or nil.
func (t *tracer) cheapest(ctx context.Context, requirements []requirement) (*watch.Use, []watch.Step, error) {
	var options []option
	for _, r := range requirements {
		for _, u := range t.untracedIn(r) {
			for _, steps := range t.choices(r, r.predicate, u, false) {
				// A filter on one table alone leads to nearly every root.
				if slices.ContainsFunc(steps, step.links) {
					options = append(options, option{u, steps})
				}
			}
		}
	}
	slices.SortStableFunc(options, func(x, y option) int { return costOfSteps(x.steps) - costOfSteps(y.steps) })
	for _, o := range options {
		steps := plain(o.steps)
		if admitted, err := t.graph.Admits(ctx, o.use, steps); err != nil || admitted {
			return o.use, steps, err
		}
	}
	return nil, nil, nil
}

func (t *tracer) untracedIn(r requirement) (uses []*watch.Use) {
	r.eachLeaf(t.graph.Root(), func(_ *predicate, operands []input) {
		for _, o := range operands {
			for _, l := range slices.Concat(o.limits, o.viaPeers) {
				if l.Use.Untraced && !slices.Contains(uses, l.Use) {
					uses = append(uses, l.Use)
				}
			}
		}
	})
	return uses
}

func costOfSteps(steps []step) (cost int) {
	for _, s := range steps {
		switch {
		case !s.links():
			cost += 2 * costOfScan
		case s.Sought == nil:
			cost += costOfScan
		default:
			cost += costWithNoKey
		}
		cost += s.Parent.Depth()
	}
	return cost
}

// choices returns lists of steps, the cheapest first. A row of u that takes no step of some list fails the predicate.
func (t *tracer) choices(r requirement, p *predicate, u *watch.Use, inOr bool) (choices [][]step) {
	switch p.kind {
	case opaque:
	case anyOf:
		var union []step
		for _, part := range p.parts {
			alternatives := t.choices(r, part, u, true)
			if alternatives == nil {
				return nil
			}
			union = append(union, alternatives[0]...)
		}
		// A step that no row can take has no predicate.
		union = slices.DeleteFunc(union, func(s step) bool { return s.Predicate == "" })
		if len(union) <= maxSteps {
			choices = append(choices, union)
		}
	case allOf:
		for _, part := range p.parts {
			choices = append(choices, t.choices(r, part, u, inOr)...)
		}
		slices.SortStableFunc(choices, func(x, y []step) int { return costOfSteps(x) - costOfSteps(y) })
		if len(choices) > 1 {
			choices = slices.Insert(choices, 0, narrowed(choices[0], choices[1:], inOr))
		}
	default:
		if steps := t.leaf(r, p, u); steps != nil {
			choices = append(choices, steps)
		}
	}
	return choices
}

// narrowed adds to each step those other parts of its AND that are about the same two rows. Outside an OR
// it leaves out filters on one row, which would only add to the columns that the log must have.
func narrowed(steps []step, others [][]step, inOr bool) []step {
	steps = slices.Clone(steps)
	for i := range steps {
		for _, other := range others {
			if len(other) != 1 || other[0].Predicate == "" || steps[i].Predicate == "" || !inOr && !other[0].links() {
				continue
			}
			if s, o := steps[i], other[0]; !s.picked && !o.picked && (len(o.Parents) == 0 || len(s.Parents) > 0 && s.Parent == o.Parent) {
				steps[i].Step = s.And(o.Step)
			}
		}
	}
	return steps
}
