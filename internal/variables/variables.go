// Package variables keeps the values of environment variables in users' SQL out of all
// that is stored or printed.
//
// A definition holds a reference such as ${KEY#5f0c2a9e41b7}: the variable's name and a
// fingerprint of its value. So a changed value is a changed definition. The value itself is
// put in only to plan the definition, and only by a process whose environment has it.
package variables

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

// The fingerprint is stored, so these cannot change. The rounds make each guess at a value slow.
const (
	fingerprintRounds = 200_000
	fingerprintBytes  = 6
)

var referencePattern = regexp.MustCompile(`\$\{([A-Za-z_]\w*)#[0-9a-f]{12}\}`)

// HasReference reports whether text refers to a variable.
func HasReference(text string) bool { return referencePattern.MatchString(text) }

// Values are those that one process knows. A nil Values knows none.
type Values struct {
	pipeline string

	mu sync.Mutex
	// known is only appended to.
	known []variable
}

type variable struct{ name, value, reference string }

// New returns an empty Values. The pipeline's name salts the fingerprints.
func New(pipeline string) *Values { return &Values{pipeline: pipeline} }

// Format keeps the values from being printed with a configuration.
func (*Values) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[hidden]") }

// Reference remembers a variable's value, and returns the text that stands for it.
func (v *Values) Reference(name, value string) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, known := range v.known {
		if known.name == name && known.value == value {
			return known.reference, nil
		}
	}
	fingerprint, err := pbkdf2.Key(sha256.New, value, []byte("tidemark variable\x00"+v.pipeline+"\x00"+name), fingerprintRounds, sha256.Size)
	if err != nil {
		return "", fmt.Errorf("make the fingerprint of %s: %w", name, err)
	}
	reference := fmt.Sprintf("${%s#%x}", name, fingerprint[:fingerprintBytes])
	v.known = append(v.known, variable{name, value, reference})
	return reference, nil
}

func (v *Values) all() []variable {
	if v == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.known
}

// find looks for a reference's value among the known ones, then in the variable
// itself and in those whose names begin with its name, such as KEY_OLD.
func (v *Values) find(reference string) (_ variable, found bool) {
	if known, found := lists.Find(v.all(), func(known variable) bool { return known.reference == reference }); found {
		return known, true
	}
	name := referencePattern.FindStringSubmatch(reference)[1]
	for _, entry := range os.Environ() {
		other, value, _ := strings.Cut(entry, "=")
		if v == nil || other != name && !strings.HasPrefix(other, name+"_") {
			continue
		}
		if candidate, err := v.Reference(name, value); err == nil && candidate == reference {
			return variable{name, value, reference}, true
		}
	}
	return variable{name: name}, false
}

// Expand returns the definition with the values in its SQL. The result must not be stored or printed.
func (v *Values) Expand(alias string, definition model.Definition) (_ model.Definition, err error) {
	expanded := definition.MapSQL(func(key, sql string) string {
		sql, missing := v.expand(sql)
		if missing != "" {
			err = model.Mistake("indexes."+alias+"."+key, "the process that reads MySQL for it has another value of the variable %s, or none", missing).
				Fix("start that process with this definition's value in %s, or in a variable such as %[1]s_OLD", missing)
		}
		return sql
	})
	return expanded, err
}

// expand also returns the name of a variable whose value is not known.
func (v *Values) expand(sql string) (expanded, missing string) {
	if !HasReference(sql) {
		return sql, ""
	}
	expanded = referencePattern.ReplaceAllStringFunc(sql, func(reference string) string {
		known, found := v.find(reference)
		if !found {
			missing = known.name
		}
		return known.value
	})
	return strings.TrimSpace(expanded), missing
}

// Conceal puts references in place of values in a definition that an earlier release stored
// expanded. It can do so for the values that the configured definition has.
func (v *Values) Conceal(stored, configured model.Definition) model.Definition {
	written := map[string]string{}
	configured.MapSQL(func(key, sql string) string {
		written[key] = sql
		return sql
	})
	// In SQL that has changed since, a short value is taken for the variable's only if it is a whole string.
	var pairs []string
	for _, known := range longestFirst(v.HiderFor(configured).values) {
		if len(known.value) >= telltaleLength {
			pairs = append(pairs, known.value, known.reference)
		} else {
			pairs = append(pairs, "'"+known.value+"'", "'"+known.reference+"'")
		}
	}
	replacer := strings.NewReplacer(pairs...)
	return stored.MapSQL(func(key, sql string) string {
		if expanded, missing := v.expand(written[key]); missing == "" && expanded == sql {
			return written[key]
		}
		if HasReference(sql) {
			return sql
		}
		return replacer.Replace(sql)
	})
}
