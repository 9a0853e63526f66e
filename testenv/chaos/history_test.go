package chaos

import (
	"maps"
	"slices"
	"testing"
)

func TestHistoryJudgesByTheEnginesOrder(t *testing.T) {
	const deleted = ""
	type step struct {
		sequence int64
		source   string
	}
	for name, c := range map[string]struct {
		steps []step
		want  violation
	}{
		"onwards":              {steps: []step{{1, `{"stock":1}`}, {2, `{"stock":1}`}, {3, `{"stock":2}`}, {4, deleted}}},
		"answers out of order": {steps: []step{{3, deleted}, {2, `{"stock":2}`}, {1, `{"stock":1}`}}},
		"another brand":        {steps: []step{{1, `{"brand":{"id":1,"name":"Revision 9"}}`}, {2, `{"brand":{"id":2,"name":"Revision 3"}}`}}},
		"older product":        {[]step{{1, `{"stock":2}`}, {2, `{"stock":1}`}}, backwards},
		"older for a moment":   {[]step{{1, `{"stock":2}`}, {3, `{"stock":3}`}, {2, `{"stock":1}`}}, backwards},
		"older order":          {[]step{{1, `{"revision":2}`}, {2, `{"revision":1}`}}, backwards},
		"fewer views":          {[]step{{1, `{"views":2}`}, {2, `{"views":1}`}}, backwards},
		"older variant":        {[]step{{1, `{"variants":[{"id":7,"stock":2}]}`}, {2, `{"variants":[{"id":7,"stock":1}]}`}}, backwards},
		"older tag":            {[]step{{1, `{"tags":[{"id":7,"name":"Revision 2"}]}`}, {2, `{"tags":[{"id":7,"name":"sale"}]}`}}, backwards},
		"back from deletion":   {[]step{{2, `{"stock":5}`}, {1, deleted}}, resurrected},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReport(0)
			h := newHistory(r)
			for _, s := range c.steps {
				request := `{"index":{"_id":"1"}}` + "\n" + s.source + "\n"
				if s.source == deleted {
					request = `{"delete":{"_id":"1"}}` + "\n"
				}
				writes, err := parseBulk("products", []byte(request))
				if err != nil {
					t.Fatal(err)
				}
				h.accept(writes[0], s.sequence)
			}
			want := map[violation]int{c.want: 1}
			delete(want, "")
			if !maps.Equal(r.violations, want) {
				t.Errorf("found %v, want %v", r.violations, want)
			}
		})
	}
}

func TestFullPlanHasEveryKind(t *testing.T) {
	rounds, err := planRounds(options{seed: 7, faults: 1008, faultsPerRound: 28, orders: minOrders, kafka: true, clusters: true, replica: true})
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, f := range slices.Concat(rounds...) {
		counts[f.name]++
	}
	for _, k := range slices.Concat(everyday, shardChanges, kafkaFaults, fullPasses, mysqlRestarts, failovers, engineRestarts, kafkaRestarts) {
		if counts[k.name] == 0 {
			t.Errorf("no fault is %q", k.name)
		}
	}
	if total(counts) != 1008 {
		t.Errorf("%d faults are planned, want 1008", total(counts))
	}
}
