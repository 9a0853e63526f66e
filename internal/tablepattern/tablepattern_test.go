package tablepattern

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		entry, database, table, n string
		matches                   bool
	}{
		{`orders_(?<n>\d+)`, "shop", "orders_12", "12", true},
		{`orders_(?<n>\d+)`, "other", "orders_12", "", false},
		{`orders|items`, "shop", "orders_old", "", false},
		{`t_(?P<n>\w+)\.orders`, "t_a", "orders", "a", true},
		{`other.orders`, "other", "orders", "", true},
		{`a.b`, "shop", "axb", "", false},
		{`.*`, "shop", "_orders_gho", "", false},
		{`.*`, "shop", "_orders_ghc", "", false},
		{`.*`, "shop", "_orders_20260101000000_del", "", false},
		{`.*`, "shop", "__orders_new", "", false},
		{`.*`, "shop", "_orders_old", "", false},
		{`.*`, "shop", "orders_new", "", true},
	} {
		p, err := Compile(c.entry, false)
		if err != nil {
			t.Fatal(err)
		}
		if groups, matches := p.Match(c.database, c.table, "shop"); matches != c.matches || groups["n"] != c.n {
			t.Errorf("%+v: got %v, %v", c, groups, matches)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, entry := range []string{`*orders`, `a)|(b`, `(?<_server>x)`, `\Qa`} {
		if _, err := Compile(entry, false); err == nil {
			t.Errorf("%s was accepted", entry)
		}
	}
}
