package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// oracle INDEX
func (s *script) defineOracle(st step) { s.oracles[st.args[0]] = st.body }

// equal INDEX ROWS. Stating the rows guards against a mistake in the case's own SQL.
func (s *script) checkEqual(st step) {
	report := s.compare(st.args[0], lookUp(s, "oracle", s.oracles, st.args[0]))
	s.must(report.Err())
	if want := s.number(st.args[1]); report.Rows != want {
		s.failf("the oracle returns %d rows, want %d", report.Rows, want)
	}
}

// documents INDEX
func (s *script) checkDocuments(st step) {
	var want map[string]json.RawMessage
	s.must(json.Unmarshal([]byte(st.body), &want))
	hits, err := s.engine.Search(s.ctx, s.alias(st.args[0]), `{"size":10000}`)
	s.must(err)
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	slices.Sort(ids)
	if wantIDs := slices.Sorted(maps.Keys(want)); !slices.Equal(ids, wantIDs) {
		s.failf("the ids are %q, want %q", ids, wantIDs)
	}
	for _, hit := range hits {
		if err := sameJSON(want[hit.ID], hit.Source); err != nil {
			s.failf("document %q: %v", hit.ID, err)
		}
	}
}

// arrives INDEX ID
func (s *script) checkArrives(st step) { s.untilDocument(st.args[0], st.args[1], st.body) }

// search INDEX [ID...]
func (s *script) checkSearch(st step) {
	hits, err := s.engine.Search(s.ctx, s.alias(st.args[0]), st.body)
	s.must(err)
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	if want := st.args[1:]; !slices.Equal(ids, want) {
		s.failf("found %q, want %q", ids, want)
	}
}

// once INDEX DOCUMENTS
func (s *script) checkOnce(st step) { s.writtenOnce(st.args[0], s.number(st.args[1])) }

// writes INDEX index|delete COUNT
func (s *script) checkWrites(st step) {
	counts := map[string]int{"index": 0, "delete": 0}
	for _, history := range s.writes(st.args[0]) {
		for _, write := range history {
			counts[write.Op]++
		}
	}
	if got, want := lookUp(s, "operation", counts, st.args[1]), s.number(st.args[2]); got != want {
		s.failf("%d %s operations, want %d", got, st.args[1], want)
	}
}

// stdout [!] REGEXP
func (s *script) checkStdout(st step) { s.match(st, s.stdout) }

// stderr [!] REGEXP
func (s *script) checkStderr(st step) { s.match(st, s.stderr) }

func (s *script) match(st step, text string) {
	wanted := len(st.args) == 1
	if !wanted && st.args[0] != "!" {
		s.failf("quote a pattern that has spaces")
	}
	pattern, err := regexp.Compile(st.args[len(st.args)-1])
	s.must(err)
	if pattern.MatchString(text) != wanted {
		s.failf("a match for %s is %t, want %t, in:\n%s", pattern, !wanted, wanted, abridge(text))
	}
}

// json PATH VALUE
func (s *script) checkJSON(st step) {
	value := json.RawMessage(s.stdout)
	for part := range strings.SplitSeq(st.args[0], "/") {
		var err error
		if value, err = descend(value, part); err != nil {
			s.failf("%v in:\n%s", err, s.stdout)
		}
	}
	s.must(sameJSON(json.RawMessage(st.args[1]), value))
}

func descend(value json.RawMessage, part string) (json.RawMessage, error) {
	children := map[string]json.RawMessage{}
	var elements []json.RawMessage
	if json.Unmarshal(value, &elements) == nil {
		for i, element := range elements {
			children[strconv.Itoa(i)] = element
		}
	} else if err := json.Unmarshal(value, &children); err != nil {
		return nil, fmt.Errorf("looking for %q: %w", part, err)
	}
	child, ok := children[part]
	if !ok {
		return nil, fmt.Errorf("no %q", part)
	}
	return child, nil
}
