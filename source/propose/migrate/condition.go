package migrate

// Condition is a test of a row's fields.
type Condition struct {
	Operator Operator
	// Parts are those of And, Or and Not. The other operators test Field.
	Parts []*Condition
	Field string
	// Value is text, unless Number is set.
	Value  string
	Number bool
}

// Operator is what a Condition tests.
type Operator string

// The operators. Comparisons of order are spelled as in SQL.
const (
	And   Operator = "and"
	Or    Operator = "or"
	Not   Operator = "not"
	Equal Operator = "=="
	// Truthy holds for any value but NULL, false, and the texts "" and "false". So it holds for 0.
	Truthy   Operator = "truthy"
	Contains Operator = "contains"
	// Unknown is a test that is not translated.
	Unknown Operator = "unknown"
)

// These are compared by their addresses.
var (
	always  = &Condition{Operator: And}
	never   = &Condition{Operator: Or}
	unknown = &Condition{Operator: Unknown}
)

func certain(is bool) *Condition {
	if is {
		return always
	}
	return never
}

func and(a, b *Condition) *Condition {
	switch {
	case a == never || b == always:
		return a
	case b == never || a == always:
		return b
	}
	return &Condition{Operator: And, Parts: []*Condition{a, b}}
}

func or(a, b *Condition) *Condition {
	switch {
	case a == always || b == never:
		return a
	case b == always || a == never:
		return b
	}
	return &Condition{Operator: Or, Parts: []*Condition{a, b}}
}

func not(c *Condition) *Condition {
	switch {
	case c == always || c == never:
		return certain(c == never)
	case c.Operator == Not:
		return c.Parts[0]
	}
	return &Condition{Operator: Not, Parts: []*Condition{c}}
}

// maxTests is for the tests on the way to one plugin. Each drop in a chain of else-ifs repeats all before it.
const maxTests = 200

// translatable reports whether the condition is short enough, and has no Unknown in it.
func (c *Condition) translatable() bool {
	tests := 0
	for pending := []*Condition{c}; len(pending) > 0; {
		next := pending[0]
		pending = append(pending[1:], next.Parts...)
		if next.Parts == nil {
			tests++
		}
		if next == unknown || tests > maxTests {
			return false
		}
	}
	return true
}
