package render

import (
	"encoding/json"
	"fmt"
	"strings"
)

// keyedRows is the rows of one key, which it has as JSON.
type keyedRows struct {
	key  []byte
	rows []Row
}

// byKey groups rows in the order in which their keys first come. A row with no key is left out.
func (b *Batch) byKey(n *Node, rows []Row) (groups []keyedRows, _ error) {
	places := map[string]int{}
	for _, r := range rows {
		if n.KeyMember != "" {
			key, err := b.member(n, r, n.KeyMember)
			if err != nil {
				return nil, err
			}
			r.key = asKey(key)
		}
		at, repeated := places[string(r.key)]
		switch {
		case r.keyless || len(r.key) == 0 && r.failure == nil:
		case len(r.key) == 0:
			return nil, r.failure
		case !repeated:
			places[string(r.key)], groups = len(groups), append(groups, keyedRows{r.key, []Row{r}})
		case n.Many:
			groups[at].rows = append(groups[at].rows, r)
		case !n.Ordered:
			return nil, fmt.Errorf("%s has two rows for the key %.100s; remove one, choose one with order_by or where, or set many: true", n.Path, r.key)
		}
	}
	return groups, nil
}

// keyed appends the rows as one object.
func (b *Batch) keyed(dst []byte, n *Node, rows []Row) ([]byte, error) {
	groups, err := b.byKey(n, rows)
	if err != nil {
		return nil, err
	}
	dst = append(dst, '{')
	for _, g := range groups {
		if dst, err = b.rows(append(append(appendComma(dst), g.key...), ':'), n, g.rows); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// namedByData appends a field for each key to the open object, whose names are those given.
func (b *Batch) namedByData(dst []byte, n *Node, rows []Row, names *objectNames) ([]byte, error) {
	groups, err := b.byKey(n, rows)
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		var key string
		if err := json.Unmarshal(g.key, &key); err != nil {
			return nil, err
		}
		name := n.Prefix + key
		if problem := names.take(name); problem != "" {
			return nil, fmt.Errorf("%s would add the field %.100q, but %s, or leave the row out with where", n.Path, name, problem)
		}
		if dst, err = b.rows(appendLabel(dst, name), n, g.rows); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// objectNames keeps names from data apart from the other names of one object.
type objectNames struct {
	// node is the one whose object it is.
	node  *Node
	taken map[string]bool
}

// take returns why the object cannot have a name, with a fix, or else "".
func (o *objectNames) take(name string) string {
	switch {
	case o.node.Reserved[name] || o.taken[name]:
		return "the document has another of that name; give the include a prefix"
	case strings.TrimSpace(name) == "":
		return "a name cannot be blank; give the include a prefix"
	case strings.Contains(name, "."):
		return "the engine takes a dot for a path into another field; REPLACE it in key"
	case name[0] == '_' && o.node.Path == "":
		return "the engine and Tidemark keep the names that start with _; give the include a prefix"
	}
	if o.taken == nil {
		o.taken = map[string]bool{}
	}
	o.taken[name] = true
	return ""
}
