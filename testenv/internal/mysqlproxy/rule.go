package mysqlproxy

import (
	"fmt"
	"regexp"

	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// Action is what the proxy does with a query that it catches.
type Action string

// The actions.
const (
	// Hold delays the query until release.
	Hold Action = "hold"
	// HoldReply lets the query run and delays its result, which goes stale meanwhile.
	HoldReply Action = "hold-reply"
	// Cut closes the connection; the server never sees the query.
	Cut Action = "cut"
	// CutReply closes the connection after the first row of the result, so that a
	// client which ignores the error sees a short but well-formed answer.
	CutReply Action = "cut-reply"
	// Fail answers with MySQL's "Query execution was interrupted".
	Fail Action = "fail"
	// TimeOut answers as MySQL does when max_execution_time has passed.
	TimeOut Action = "time-out"
	// Divert has another server answer, as a proxy that splits reads from writes does.
	Divert Action = "divert"
)

// Rule picks queries by their text.
type Rule struct {
	Action Action
	Match  *regexp.Regexp
	// Skip and Times count matching queries, as in trap.New.
	Skip, Times int
	// To is the DSN of the server that Divert uses.
	To string
}

type armedRule struct {
	Rule
	trap *trap.Trap
}

// Arm puts a rule in force. Where several catch a query, the oldest wins.
func (p *Proxy) Arm(rule Rule) (*trap.Trap, error) {
	switch rule.Action {
	case Hold, HoldReply, Cut, CutReply, Fail, TimeOut, Divert:
	default:
		return nil, fmt.Errorf("no such action on a query: %q", rule.Action)
	}
	armed := armedRule{rule, trap.New(rule.Skip, rule.Times)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, armed)
	return armed.trap, nil
}

// catch records the query and returns the rule that catches it, or one with no action.
func (p *Proxy) catch(query string) armedRule {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queries = append(p.queries, query)
	for _, rule := range p.rules {
		if rule.Match.MatchString(query) && rule.trap.Catches() {
			return rule
		}
	}
	return armedRule{}
}
