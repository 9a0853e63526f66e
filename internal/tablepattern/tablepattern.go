// Package tablepattern matches tables by an entry of a definition's `tables`.
package tablepattern

import (
	"fmt"
	"regexp"
	"strings"
)

// Pattern is a table's name, or a regular expression for whole names.
type Pattern struct {
	// Qualified is set if it covers the database's name too.
	Qualified bool
	// Exact is set for a name.
	Exact bool

	entry      string
	expression *regexp.Regexp
}

func (p Pattern) String() string { return p.entry }

// IsPattern reports whether the entry is more than a name.
func IsPattern(entry string) bool { return strings.ContainsAny(entry, `\+*?()|[]{}^`) }

// Compile reads an entry. Its error says how to fix it.
func Compile(entry string, ignoreCase bool) (p Pattern, err error) {
	text := entry
	p.entry = entry
	p.Exact = !IsPattern(entry)
	if p.Exact {
		text = regexp.QuoteMeta(entry)
	}
	p.Qualified = strings.Contains(text, `\.`) || strings.Contains(text, "[.]")
	// Alone first, or a stray bracket could pair with those around it.
	if _, err := regexp.Compile(text); err != nil {
		return p, fmt.Errorf(`%w; write a regular expression such as 'orders_\d+', in single quotes`, err)
	}
	flags := ""
	if ignoreCase {
		flags = "i"
	}
	if p.expression, err = regexp.Compile("^(?" + flags + ":" + text + ")$"); err != nil {
		return p, fmt.Errorf(`%w; end each \Q with \E`, err)
	}
	for _, group := range p.expression.SubexpNames() {
		if strings.HasPrefix(group, "_") {
			return p, fmt.Errorf("the group %s starts with _, as only Tidemark's own names do; rename it", group)
		}
	}
	return p, nil
}

// shadow matches the copies that gh-ost and pt-online-schema-change work on, and those that they leave.
var shadow = regexp.MustCompile(`^_.+_(gho|ghc|ghk|del|new|old)$`)

// altered matches the copy that either tool alters, and then puts in its table's place.
var altered = regexp.MustCompile(`^_(.+)_(?:gho|new)$`)

// Original returns the table that a name is such a copy of, or else the name itself.
func Original(table string) string { return altered.ReplaceAllString(table, "$1") }

// Match returns the named groups of a table that matches. Unless the pattern is
// qualified, that takes a table of the default database.
func (p Pattern) Match(database, table, defaultDatabase string) (groups map[string]string, matches bool) {
	name := table
	if p.Qualified {
		name = database + "." + table
	} else if database != defaultDatabase {
		return nil, false
	}
	found := p.expression.FindStringSubmatch(name)
	if found == nil || !p.Exact && shadow.MatchString(table) {
		return nil, false
	}
	groups = map[string]string{}
	for i, group := range p.expression.SubexpNames() {
		if group != "" && groups[group] == "" {
			groups[group] = found[i]
		}
	}
	return groups, true
}
