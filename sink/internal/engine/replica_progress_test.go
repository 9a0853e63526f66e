package engine

import "testing"

func TestAReplicaIsBehindUntilItSearchesTheFirstReadingOrALaterOne(t *testing.T) {
	view := func(documents int64, segments ...string) *searchView { return &searchView{segments, documents} }
	under := func(node string, primary, replica *searchView) *shardCopies {
		return &shardCopies{primaryNode: node, primary: *primary, replicas: map[string]*searchView{"r": replica}}
	}
	pair := func(primary, replica *searchView) *shardCopies { return under("p", primary, replica) }
	// The replica is behind at each reading but the last.
	for name, readings := range map[string][]*shardCopies{
		"it is level": {pair(view(9, "_0"), view(9, "_0"))},
		"it lacks a segment": {
			pair(view(200, "_0", "_1"), view(0)),
			pair(view(200, "_0", "_1"), view(79, "_0")),
			pair(view(200, "_0", "_1"), view(200, "_0", "_1")),
		},
		"it lacks a delete":  {pair(view(8, "_0"), view(9, "_0")), pair(view(8, "_0"), view(8, "_0"))},
		"it lacks an update": {pair(view(1, "_1"), view(1, "_0")), pair(view(1, "_1"), view(1, "_1"))},
		"it has a newer segment whose documents were deleted": {
			pair(view(9, "_0"), view(10, "_0", "_5")),
			pair(view(9, "_0"), view(9, "_0")),
		},
		"it reaches the first reading after the primary has left it": {
			pair(view(1, "_1"), view(1, "_0")),
			pair(view(1, "_2"), view(1, "_1")),
		},
		"it skips to a state that was never read": {
			pair(view(1, "_1"), view(1, "_0")),
			pair(view(2, "_2", "_3"), view(1, "_0")),
			pair(view(1, "_4"), view(1, "_2")),
		},
		"it skips to a later delete":     {pair(view(8, "_0"), view(9, "_0")), pair(view(5, "_0"), view(6, "_0"))},
		"it skips to an emptied primary": {pair(view(1, "_1"), view(1, "_0")), pair(view(0), view(0))},
		"it has yet to start":            {pair(view(0), nil), pair(view(0), view(0))},
		"the primary is not listed":      {under("", view(0), view(0)), pair(view(0), view(0))},
		"a promoted replica shows an old segment": {
			pair(view(2, "_2"), view(1, "_0")),
			under("q", view(2, "_0", "_9"), view(1, "_0")),
			under("q", view(2, "_0", "_9"), view(2, "_0", "_9")),
		},
	} {
		progress := replicaProgress{}
		for i, reading := range readings {
			want := "[items][3] on r"
			if i == len(readings)-1 {
				want = ""
			}
			if got := progress.replicaBehind(copiesReading{{"items", 3}: reading}); got != want {
				t.Errorf("%s, reading %d: got %q, want %q", name, i, got, want)
			}
		}
	}
}
