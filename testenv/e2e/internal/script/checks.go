package script

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// oracle INDEX
func (s *Script) defineOracle(st Step) { s.oracles[st.Args[0]] = st.Body }

// equal INDEX ROWS. Stating the rows guards against a mistake in the case's own SQL.
func (s *Script) checkEqual(st Step) {
	report := s.Compare(st.Args[0], lookUp(s, "oracle", s.oracles, st.Args[0]))
	s.Must(report.Err())
	if want := s.number(st.Args[1]); report.Rows != want {
		s.Failf("the oracle returns %d rows, want %d", report.Rows, want)
	}
}

// documents INDEX
func (s *Script) CheckDocuments(st Step) {
	var want map[string]json.RawMessage
	s.Must(json.Unmarshal([]byte(st.Body), &want))
	hits, err := s.Engine.Search(s.Ctx, s.Alias(st.Args[0]), `{"size":10000}`)
	s.Must(err)
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	slices.Sort(ids)
	if wantIDs := slices.Sorted(maps.Keys(want)); !slices.Equal(ids, wantIDs) {
		s.Failf("the ids are %q, want %q", ids, wantIDs)
	}
	for _, hit := range hits {
		if err := rig.SameJSON(want[hit.ID], hit.Source); err != nil {
			s.Failf("document %q: %v", hit.ID, err)
		}
	}
}

// arrives INDEX ID
func (s *Script) checkArrives(st Step) { s.UntilDocument(st.Args[0], st.Args[1], st.Body) }

// search INDEX [ID...]
func (s *Script) checkSearch(st Step) {
	hits, err := s.Engine.Search(s.Ctx, s.Alias(st.Args[0]), st.Body)
	s.Must(err)
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	if want := st.Args[1:]; !slices.Equal(ids, want) {
		s.Failf("found %q, want %q", ids, want)
	}
}

// once INDEX DOCUMENTS
func (s *Script) checkOnce(st Step) { s.WrittenOnce(st.Args[0], s.number(st.Args[1])) }

// writes INDEX index|delete COUNT
func (s *Script) checkWrites(st Step) {
	counts := map[string]int{"index": 0, "delete": 0}
	for _, history := range s.Writes(st.Args[0]) {
		for _, write := range history {
			counts[write.Op]++
		}
	}
	if got, want := lookUp(s, "operation", counts, st.Args[1]), s.number(st.Args[2]); got != want {
		s.Failf("%d %s operations, want %d", got, st.Args[1], want)
	}
}

// stdout [!] REGEXP
func (s *Script) checkStdout(st Step) { s.match(st, s.stdout) }

// stderr [!] REGEXP
func (s *Script) checkStderr(st Step) { s.match(st, s.stderr) }

func (s *Script) match(st Step, text string) {
	wanted := len(st.Args) == 1
	if !wanted && st.Args[0] != "!" {
		s.Failf("quote a pattern that has spaces")
	}
	pattern, err := regexp.Compile(st.Args[len(st.Args)-1])
	s.Must(err)
	if pattern.MatchString(text) != wanted {
		s.Failf("a match for %s is %t, want %t, in:\n%s", pattern, !wanted, wanted, rig.Abridge(text))
	}
}

// json PATH VALUE
func (s *Script) checkJSON(st Step) {
	value := json.RawMessage(s.stdout)
	for part := range strings.SplitSeq(st.Args[0], "/") {
		var err error
		if value, err = descend(value, part); err != nil {
			s.Failf("%v in:\n%s", err, s.stdout)
		}
	}
	s.Must(rig.SameJSON(json.RawMessage(st.Args[1]), value))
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

// touched INDEX [ID...]
func (s *Script) checkTouched(st Step) {
	index := st.Args[0]
	var ids []string
	for id, history := range s.Writes(index) {
		if document := [2]string{index, id}; len(history) > s.seenWrites[document] {
			ids, s.seenWrites[document] = append(ids, id), len(history)
		}
	}
	slices.Sort(ids)
	if want := slices.Sorted(slices.Values(st.Args[1:])); !slices.Equal(ids, want) {
		s.Failf("the documents written are %q, want %q", ids, want)
	}
}

// ran KIND [INDEX...]
func (s *Script) checkRan(st Step) {
	var got, want []string
	for _, job := range s.Status().Jobs {
		if number, _ := strconv.Atoi(job.ID); job.Kind == st.Args[0] && number > s.seenJobs[job.Kind] {
			got, s.seenJobs[job.Kind] = append(got, job.Index), number
		}
	}
	for _, index := range st.Args[1:] {
		want = append(want, s.Alias(index))
	}
	slices.Sort(got)
	slices.Sort(want)
	got = slices.Compact(got)
	if !slices.Equal(got, want) {
		s.Failf("there are new %s jobs for %q, want %q", st.Args[0], got, want)
	}
}
