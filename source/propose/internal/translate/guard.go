package translate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// A guard, as in changed > :sql_last_value AND changed < NOW(), made Logstash wait until a row's second was
// over. As a filter it would take a document away after each update, so it goes. But on a time such as
// published_at it also held back scheduled rows, and there it stays.

var (
	changeTime = regexp.MustCompile(`(?i)updat|modif|edit|chang|creat|insert|touch|^[mc]time$`)
	clocks     = strings.Fields("now sysdate current_timestamp localtime localtimestamp utc_timestamp unix_timestamp")
	// A delay of hours or days is a rule about rows.
	shortDelay = strings.Fields("date_sub subdate interval microsecond second minute ( ) , -")
)

// isNow reports whether the tokens are the clock, or a moment before it.
func (p *polling) isNow(from, to int) bool {
	tokens := p.tokens[from:to]
	return slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is(clocks...) }) &&
		!slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return !t.Is(clocks...) && !t.Is(shortDelay...) && !isLiteral(t) })
}

func isLiteral(t sqltext.Token) bool { return strings.ContainsAny(t.Text[:1], "0123456789'") }

var word = regexp.MustCompile("^[\\pL_`\"]")

// columns returns the names in an expression, without their tables and quotes.
func (p *polling) columns(from, to int) (names []string) {
	for i := from; i < to; i++ {
		if token := p.tokens[i]; word.MatchString(token.Text) && !p.tokens.Get(i+1).Is("(", ".") {
			names = append(names, strings.ToLower(strings.Trim(token.Text, "`\"")))
		}
	}
	return names
}

func (p *polling) onlyChangeTimes(from, to int) bool {
	names := p.columns(from, to)
	return names != nil && !slices.ContainsFunc(names, func(name string) bool { return !changeTime.MatchString(name) })
}

// guard is simplify for a term of an AND that has no lower bound itself.
func (p *polling) guard(term [2]int, terms [][2]int) (edits []sqltext.Edit, always bool) {
	from, to := term[0], term[1]
	for p.tokens.Get(from).Is("(") && p.tokens.Closing(from) == to-1 {
		from, to = from+1, to-1
	}
	at := p.tokens.Find(from, "<", ">")
	after := at + 1
	if p.tokens.Get(after).Is("=") {
		after++
	}
	if at == from || after >= to {
		return nil, false
	}
	value, clock := [2]int{from, at}, [2]int{after, to}
	if p.tokens[at].Is(">") {
		value, clock = clock, value
	}
	var cursor []string
	sameValue := false
	for _, other := range terms {
		if p.mentions(other[0], other[1]) {
			cursor = append(cursor, p.columns(other[0], other[1])...)
			sameValue = sameValue || len(p.operands(other[0], other[1], "OR")) == 1 && strings.HasPrefix(p.text(other[0], other[1]), p.text(value[0], value[1])+" >")
		}
	}
	if !p.isNow(clock[0], clock[1]) || slices.ContainsFunc(p.columns(value[0], value[1]), func(name string) bool { return !slices.Contains(cursor, name) }) {
		return nil, false
	}
	if sameValue && p.onlyChangeTimes(value[0], value[1]) { // the lower bound keeps NULL out
		p.guards = append(p.guards, p.text(from, to))
		return nil, true
	}
	return p.replaceGuard(from, to, value, strings.Replace(p.text(at, after), ">", "<", 1)+" "+p.text(clock[0], clock[1]))
}

// replaceGuard handles the tokens from..to, which say that value is within bound, such as "< NOW()".
func (p *polling) replaceGuard(from, to int, value [2]int, bound string) (edits []sqltext.Edit, always bool) {
	if p.onlyChangeTimes(value[0], value[1]) && !p.mayBeNull(p.tokens[value[0]:value[1]]) {
		p.guards = append(p.guards, p.text(from, to))
		return nil, true
	}
	if slices.ContainsFunc(p.columns(value[0], value[1]), changeTime.MatchString) {
		p.guards = append(p.guards, p.text(from, to))
	}
	return []sqltext.Edit{{Start: p.tokens[from].Start, End: p.tokens[to-1].End(), Text: p.within(value[0], value[1], bound)}}, false
}

// within returns a guard in which only bare columns meet the clock, since Tidemark follows nothing else.
func (p *polling) within(from, to int, bound string) string {
	switch {
	case p.onlyChangeTimes(from, to), to == from+1 && isLiteral(p.tokens[from]):
		return p.text(from, to) + " IS NOT NULL"
	case !p.tokens[from].Is("COALESCE", "IFNULL", "GREATEST") || p.tokens.Closing(from+1) != to-1:
		return p.text(from, to) + " " + bound
	}
	sql := ""
	for _, argument := range slices.Backward(p.operands(from+2, to-1, ",")) {
		switch {
		case argument[0] >= argument[1]: // MySQL reports the mistake
			return p.text(from, to) + " " + bound
		case sql == "":
			sql = p.within(argument[0], argument[1], bound)
		case p.tokens[from].Is("GREATEST"):
			sql = "(" + p.within(argument[0], argument[1], bound) + " AND " + sql + ")"
		default:
			sql = "(" + p.within(argument[0], argument[1], bound) + " OR " + p.text(argument[0], argument[1]) + " IS NULL AND " + sql + ")"
		}
	}
	return sql
}
