package e2e

import (
	"slices"
	"strconv"
)

// touched INDEX [ID...]
func (s *script) checkTouched(st step) {
	index := st.args[0]
	var ids []string
	for id, history := range s.writes(index) {
		if document := [2]string{index, id}; len(history) > s.seenWrites[document] {
			ids, s.seenWrites[document] = append(ids, id), len(history)
		}
	}
	slices.Sort(ids)
	if want := slices.Sorted(slices.Values(st.args[1:])); !slices.Equal(ids, want) {
		s.failf("the documents written are %q, want %q", ids, want)
	}
}

// ran KIND [INDEX...]
func (s *script) checkRan(st step) {
	var got, want []string
	for _, job := range s.status().Jobs {
		if number, _ := strconv.Atoi(job.ID); job.Kind == st.args[0] && number > s.seenJobs[job.Kind] {
			got, s.seenJobs[job.Kind] = append(got, job.Index), number
		}
	}
	for _, index := range st.args[1:] {
		want = append(want, s.alias(index))
	}
	slices.Sort(got)
	slices.Sort(want)
	got = slices.Compact(got)
	if !slices.Equal(got, want) {
		s.failf("there are new %s jobs for %q, want %q", st.args[0], got, want)
	}
}
