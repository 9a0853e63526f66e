package searchproxy

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// Action is what the proxy does with a _bulk request that it catches.
type Action string

// The actions.
const (
	// Hold delays the request until release, and drops it if its sender gives up.
	Hold Action = "hold"
	// Delay is Hold, but the request lands even if its sender has given up.
	Delay Action = "delay"
	// Cut closes the connection; the engine sees nothing.
	Cut Action = "cut"
	// CutReply closes the connection after the engine has done the work.
	CutReply Action = "cut-reply"
	// Fail answers the whole request with Status.
	Fail Action = "fail"
	// FailItems answers the matching items with Status and forwards the others.
	FailItems Action = "fail-items"
)

// Rule picks requests that write documents. The state index is never touched.
type Rule struct {
	Action Action
	// ID, if set, limits the rule to writes of that document.
	ID string
	// Index, if set, limits it to writes to that index.
	Index  string
	Status int
	// Skip and Times count matching requests, as in trap.New.
	Skip, Times int
}

type armedRule struct {
	Rule
	trap *trap.Trap
}

// Arm puts a rule in force. Where several catch a request, the oldest wins.
func (p *Proxy) Arm(rule Rule) (*trap.Trap, error) {
	switch rule.Action {
	case Hold, Delay, Cut, CutReply:
	case Fail, FailItems:
		if rule.Status < 400 || rule.Status > 599 {
			return nil, fmt.Errorf("%s needs an error status, not %d", rule.Action, rule.Status)
		}
	default:
		return nil, fmt.Errorf("no such action on a bulk request: %q", rule.Action)
	}
	armed := armedRule{rule, trap.New(rule.Skip, rule.Times)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, armed)
	return armed.trap, nil
}

func (r Rule) matches(it item) bool {
	return (r.ID == "" || r.ID == it.ID) && (r.Index == "" || r.Index == it.Index)
}

// catch returns the rule that catches the request, or one with no action.
func (p *Proxy) catch(items []item) armedRule {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, rule := range p.rules {
		if slices.ContainsFunc(items, rule.matches) && rule.trap.Catches() {
			return rule
		}
	}
	return armedRule{}
}
