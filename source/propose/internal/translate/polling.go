package translate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

const lastValue = "sql_last_value"

// bindParameters writes the values of :name and ? into the statement.
func bindParameters(sql string, named map[string]string, bound []string) string {
	var edits []sqltext.Edit
	tokens := sqltext.Tokenize(sql)
	for i, token := range tokens {
		text, end := token.Text, token.End()
		if next := tokens.Get(i + 1); token.Is(":") && next.Start == end && named[next.Text] != "" && next.Text != lastValue {
			text, end = named[next.Text], next.End()
		} else if token.Is("?") && len(bound) > 0 {
			text, bound = bound[0], bound[1:]
		}
		if text == "':"+lastValue+"'" {
			text = ":" + lastValue
		}
		edits = append(edits, sqltext.Edit{Start: token.Start, End: end, Text: text})
	}
	return sqltext.Apply(sql, edits)
}

// polling is a statement that Logstash ran again and again, each time from where it had got to.
type polling struct {
	sql    string
	tokens sqltext.Tokens
	// dropped are the comparisons that were taken to be true.
	dropped []string
	// replaced are those that became IS NOT NULL.
	replaced []string
	// guards are the upper bounds that went with them.
	guards    []string
	mayBeNull nullTest
}

// dropPolling leaves the statement that gives every row which some poll would have: each lower
// bound on :sql_last_value is taken to be true, unless its value is NULL. It notes an obstacle for any other use of it.
func dropPolling(sql string, mayBeNull nullTest, notes, obstacles *migrate.Notes) string {
	p := &polling{sql: sql, tokens: sqltext.Tokenize(sql), mayBeNull: mayBeNull}
	var edits []sqltext.Edit
	for i, token := range p.tokens {
		if !token.Is("WHERE", "HAVING", "ON") || p.tokens.Get(i-1).Is(".") || !p.onlyAddsRows(i) ||
			slices.ContainsFunc(edits, func(e sqltext.Edit) bool { return e.Start <= token.Start && token.Start < e.End }) {
			continue
		}
		end, before := p.endOfCondition(i+1), len(p.dropped)+len(p.replaced)
		inner, always := p.simplify(i+1, end)
		switch {
		case !always:
			edits = append(edits, inner...)
		case token.Is("ON"):
			edits = append(edits, sqltext.Edit{Start: p.tokens[i+1].Start, End: p.tokens[end-1].End(), Text: "TRUE"})
		default:
			edits = append(edits, p.cut(i, end))
		}
		if len(p.dropped)+len(p.replaced) > before && p.inPagedTable(i) {
			edits = append(edits, p.cutOrder(end, notes)...)
		}
	}
	limit := p.tokens.Find(0, "LIMIT")
	if p.dropped != nil || p.replaced != nil || slices.ContainsFunc(p.tokens[limit:], func(t sqltext.Token) bool { return t.Is(":") }) {
		edits = append(edits, p.cutOrder(0, notes)...)
	}
	for _, comparison := range p.dropped {
		notes.Add("Dropped %s, as if it were true.", comparison)
	}
	for _, comparison := range p.replaced {
		notes.Add("Dropped %s, but rows for which it was NULL stay out. To index them, remove IS NOT NULL.", comparison)
	}
	for _, comparison := range p.guards {
		notes.Add("Dropped the wait in %s: a row is indexed at once, even if the time of its change is still to come.", comparison)
	}
	sql = sqltext.Apply(sql, edits)
	if left := (&polling{tokens: sqltext.Tokenize(sql)}); left.mentions(0, len(left.tokens)) {
		obstacles.Add("it uses :%s as more than a lower bound, so dropping that could change its rows; edit it by hand", lastValue)
	}
	return sql
}

func (p *polling) mentions(from, to int) bool {
	for i := from; i < to; i++ {
		if p.tokens[i].Is(":") && p.tokens.Get(i+1).Is(lastValue) {
			return true
		}
	}
	return false
}

// cut removes tokens, and the space before them unless that ends a comment.
func (p *polling) cut(from, to int) sqltext.Edit {
	start := p.tokens[from].Start
	if before := p.tokens.Get(from - 1).End(); strings.TrimSpace(p.sql[before:start]) == "" && (to == len(p.tokens) || p.tokens[to].Start > p.tokens[to-1].End() || p.tokens[to].Is(")", ";")) {
		start = before
	}
	return sqltext.Edit{Start: start, End: p.tokens[to-1].End()}
}

func (p *polling) endOfCondition(i int) int {
	for {
		i = p.tokens.Find(i, "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "FOR", "LOCK", "INTO", "ON",
			"JOIN", "INNER", "CROSS", "NATURAL", "STRAIGHT_JOIN", "LEFT", "RIGHT", ",", ";")
		if !p.tokens.Get(i).Is("LEFT", "RIGHT") || !p.tokens.Get(i+1).Is("(") {
			return i
		}
		i++
	}
}

// onlyAddsRows reports whether a looser condition at token i can only give more rows. Under
// NOT it gives fewer, and in a scalar subquery another value.
func (p *polling) onlyAddsRows(i int) bool {
	for open := range i {
		if !p.tokens[open].Is("(") || p.tokens.Closing(open) < i {
			continue
		}
		switch before := p.tokens.Get(open - 1); {
		case before.Is("IN", "EXISTS") && !p.tokens.Get(open-2).Is("NOT", "!"), before.Is("FROM", "JOIN", "AS"):
		case before.Is("WHERE", "HAVING", "ON", "AND", "OR", "(") && !p.tokens.Get(open+1).Is("SELECT", "WITH"):
		default:
			return false
		}
	}
	return true
}

// inPagedTable reports whether token i is in a derived table. The ORDER BY and LIMIT of another subquery choose its value.
func (p *polling) inPagedTable(i int) bool {
	for open := i; open >= 0; open-- {
		if p.tokens[open].Is("(") && p.tokens.Closing(open) > i {
			return p.tokens.Get(open-1).Is("FROM", "JOIN", "AS")
		}
	}
	return false
}

func (p *polling) cutOrder(from int, notes *migrate.Notes) []sqltext.Edit {
	start := p.tokens.Find(from, "ORDER", "LIMIT")
	if !p.tokens.Get(start).Is("ORDER", "LIMIT") {
		return nil
	}
	end := p.tokens.Find(start, ";", "FOR", "LOCK", "INTO", "UNION")
	notes.Add("Dropped %s: Tidemark reads in batches by itself.", p.text(start, end))
	return []sqltext.Edit{p.cut(start, end)}
}

func (p *polling) text(from, to int) string { return p.sql[p.tokens[from].Start:p.tokens[to-1].End()] }

// operands returns the ranges of tokens that a word separates.
func (p *polling) operands(from, to int, word string) (ranges [][2]int) {
	cases, between := 0, false
	for i := from; i < to; i = p.tokens.Closing(i) + 1 {
		switch token := p.tokens[i]; {
		case p.tokens.Get(i - 1).Is("."):
		case token.Is("CASE"):
			cases++
		case cases > 0:
			if token.Is("END") {
				cases--
			}
		case token.Is("BETWEEN"), between && token.Is("AND"):
			between = !between
		case token.Is(word):
			ranges, from = append(ranges, [2]int{from, i}), i+1
		}
	}
	return append(ranges, [2]int{from, to})
}

// simplify returns the edits that take the lower bounds out of a condition, or reports that it is then always true.
func (p *polling) simplify(from, to int) (edits []sqltext.Edit, always bool) {
	if !p.mentions(from, to) {
		return nil, false
	}
	if alternatives := p.operands(from, to, "OR"); len(alternatives) > 1 {
		for _, a := range alternatives {
			inner, whole := p.simplify(a[0], a[1])
			edits, always = append(edits, inner...), always || whole
		}
		if always {
			// The other alternatives go too, which the user should see.
			p.replaced = slices.DeleteFunc(p.replaced, func(part string) bool { return strings.Contains(p.text(from, to), part) })
			p.dropped = append(slices.DeleteFunc(p.dropped, func(part string) bool { return strings.Contains(p.text(from, to), part) }), p.text(from, to))
		}
		return edits, always
	}
	// These bind more loosely than AND.
	if len(p.operands(from, to, "XOR")) > 1 || len(p.operands(from, to, "|")) > 1 {
		return nil, false
	}
	if terms := p.operands(from, to, "AND"); len(terms) > 1 {
		always = true
		for i, term := range terms {
			inner, whole := p.simplify(term[0], term[1])
			if !p.mentions(term[0], term[1]) {
				inner, whole = p.guard(term, terms)
			}
			switch {
			case !whole:
				edits, always = append(edits, inner...), false
			case !always:
				edits = append(edits, p.cut(term[0]-1, term[1]))
			case i+1 < len(terms):
				edits = append(edits, sqltext.Edit{Start: p.tokens[term[0]].Start, End: p.tokens.Get(terms[i+1][0]).Start})
			}
		}
		return slices.DeleteFunc(edits, func(e sqltext.Edit) bool { return e.End < e.Start }), always
	}
	if p.tokens[from].Is("(") && p.tokens.Closing(from) == to-1 && !p.tokens[from+1].Is("SELECT", "WITH") {
		return p.simplify(from+1, to-1)
	}
	return p.lowerBound(from, to)
}

var comparator = regexp.MustCompile(`^(->>?|[<>=!&]+)`)

func (p *polling) lowerBound(from, to int) (edits []sqltext.Edit, always bool) {
	at, operator := -1, ""
	for i := from; i < to; i = p.tokens.Closing(i) + 1 {
		found := comparator.FindString(p.sql[p.tokens[i].Start:])
		switch {
		case p.tokens[i].Is("NOT", "CASE", "IS", "LIKE", "IN"):
			return nil, false
		case p.tokens[i].Is("BETWEEN"):
			and := p.tokens.Find(i, "AND")
			if at >= 0 || and >= to || p.mentions(from, i) || !p.onlyLastValue(i+1, and) {
				return nil, false
			}
			p.dropped = append(p.dropped, "the lower bound of "+p.text(from, to))
			if from < i && p.isNow(and+1, to) {
				return p.replaceGuard(from, to, [2]int{from, i}, "<= "+p.text(and+1, to))
			}
			return []sqltext.Edit{{Start: p.tokens[i].Start, End: p.tokens[and].End(), Text: "<="}}, false
		case found == "":
			continue
		case found[0] == '-':
		case at >= 0:
			return nil, false
		default:
			at, operator = i, found
		}
		i += len(found) - 1
	}
	var first, end int // of the bounded expression
	switch after := at + len(operator); operator {
	case ">", ">=":
		first, end, always = from, at, !p.mentions(from, at) && p.onlyLastValue(after, to)
	case "<", "<=":
		first, end, always = after, to, !p.mentions(after, to) && p.onlyLastValue(from, at)
	}
	switch {
	case !always || first >= end:
		return nil, false
	case p.mayBeNull(p.tokens[first:end]):
		p.replaced = append(p.replaced, p.text(from, to))
		return []sqltext.Edit{{Start: p.tokens[from].Start, End: p.tokens[to-1].End(), Text: p.text(first, end) + " IS NOT NULL"}}, false
	}
	p.dropped = append(p.dropped, p.text(from, to))
	return nil, true
}

// conversions only shift or reformat the last value. GREATEST, say, could add a bound of its own.
var conversions = strings.Fields(`sql_last_value from_unixtime unix_timestamp convert_tz date_add date_sub adddate subdate addtime subtime
	timestampadd str_to_date date_format date timestamp datetime cast convert as signed unsigned char floor
	interval microsecond second minute hour day week month`)

func (p *polling) onlyLastValue(from, to int) bool {
	return p.mentions(from, to) && !slices.ContainsFunc(p.tokens[from:to], func(t sqltext.Token) bool {
		return !t.Is(conversions...) && !strings.ContainsAny(t.Text[:1], `0123456789'"():,.+-*/`)
	})
}
