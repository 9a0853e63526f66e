package sink

import (
	"fmt"
	"strings"
	"testing"
)

// replicaAnswers are what a cluster with segment replication says next. The last of each is repeated.
type replicaAnswers struct {
	statistics, recoveries, segments, counts []string
	// segmentsRefreshed replaces segments from the second refresh of the index on.
	segmentsRefreshed string
}

// refresh refreshes the index i, which has segment replication, and j, which does not. It checks that no answer was left unread.
func (a replicaAnswers) refresh(t *testing.T) error {
	t.Helper()
	asked := map[string]int{}
	lists := map[string][]string{"/_cat/segment_replication/i": a.statistics, "/i/_recovery": a.recoveries, "/i/_segments": a.segments}
	lists["/i/_stats/docs"] = a.counts
	c := fake(t, func(path, _ string) (int, string) {
		asked[path]++
		switch answers := lists[path]; {
		case strings.Contains(path, "/_settings"):
			return 200, `{"i":{"settings":{"index.replication.type":"SEGMENT"}},"j":{"settings":{"index.replication.type":"DOCUMENT"}}}`
		case strings.HasSuffix(path, "/_refresh"):
			return 200, `{"_shards":{"total":4,"successful":4}}`
		case path == "/i/_segments" && a.segmentsRefreshed != "" && asked["/i/_refresh"] > 1:
			return 200, a.segmentsRefreshed
		case answers != nil:
			return 200, answers[min(asked[path], len(answers))-1]
		}
		return 400, `{"error":"unexpected request"}`
	})
	err := c.Cluster.Refresh(t.Context(), []string{"i", "j"})
	for path, answers := range lists {
		if asked[path] < len(answers) {
			t.Errorf("%s was asked %d times, want %d", path, asked[path], len(answers))
		}
	}
	return err
}

// segmentsAnswer lists a shard whose primary, and then replica if there is one, have those segments.
func segmentsAnswer(copies ...string) string {
	for i, segments := range copies {
		copies[i] = fmt.Sprintf(`{"routing":{"primary":%t,"node":"n%d"},"segments":{%s}}`, i == 0, i, segments)
	}
	return `{"_shards":{"total":2,"successful":2},"indices":{"i":{"shards":{"0":[` + strings.Join(copies, ",") + `]}}}}`
}

func countAnswer(onReplica int) string {
	return fmt.Sprintf(`{"indices":{"i":{"shards":{"0":[{"routing":{"primary":false,"node":"n1"},"docs":{"count":%d}}]}}}}`, onReplica)
}

func recoveryAnswer(stage string) []string {
	return []string{`{"i":{"shards":[{"id":0,"primary":false,"stage":"` + stage + `","target":{"id":"n1"}}]}}`}
}

func TestRefreshWaitsForTheReplicasThatLackIt(t *testing.T) {
	const (
		behind     = `{"shardId":"[i][0]","checkpoints_behind":"2","current_lag":"60000"}`
		level      = `{"shardId":"[i][1]","checkpoints_behind":"0","current_lag":"0"}`
		lagUnknown = `{"shardId":"[i][0]","checkpoints_behind":"1","current_lag":"0"}`

		first      = `"_0":{"num_docs":79,"search":true}`
		both       = first + `,"_1":{"num_docs":121,"search":true}`
		unsearched = first + `,"_1":{"num_docs":121,"search":false}`
		merged     = `"_2":{"num_docs":200,"search":true}`
	)
	sent, started := []string{"[" + level + "]"}, recoveryAnswer("DONE")
	catchingUp := []string{segmentsAnswer(both, first), segmentsAnswer(both, unsearched), segmentsAnswer(both, both)}
	for name, answers := range map[string]replicaAnswers{
		"files are on their way": {
			statistics: []string{"[" + behind + "," + level + "]", "[" + level + "," + behind + "]", "[" + lagUnknown + "," + level + "]", sent[0]},
			recoveries: started, segments: []string{segmentsAnswer(both, both)},
		},
		"the files are sent but not searched": {statistics: sent, recoveries: started, segments: catchingUp},
		"the statistics omit the replica":     {statistics: []string{"[]"}, recoveries: started, segments: catchingUp},
		"the replica is about to start": {
			statistics: sent, recoveries: recoveryAnswer("FINALIZE"), segments: []string{segmentsAnswer(both), segmentsAnswer(both, both)},
		},
		"a long recovery is not waited for": {statistics: sent, recoveries: recoveryAnswer("INDEX"), segments: []string{segmentsAnswer(both)}},
		"the replica's segments count deleted documents": {
			statistics: sent, recoveries: started, segments: []string{segmentsAnswer(`"_2":{"num_docs":198,"search":true}`, merged)},
			counts: []string{countAnswer(200), countAnswer(199), countAnswer(198)},
		},
		"the only replica was promoted": {
			statistics: []string{"[]"}, recoveries: []string{strings.Replace(started[0], "n1", "n0", 1)}, segments: []string{segmentsAnswer(both)},
		},
		"the replica is a merge ahead": {
			statistics: sent, recoveries: started, segments: []string{segmentsAnswer(both, merged)}, segmentsRefreshed: segmentsAnswer(merged, merged),
		},
	} {
		if answers.counts == nil {
			answers.counts = []string{countAnswer(200)}
		}
		t.Run(name, func(t *testing.T) { must(t, answers.refresh(t)) })
	}
}

func TestRefreshFailsWhenACopyDoesNotListItsSegments(t *testing.T) {
	answers := replicaAnswers{statistics: []string{"[]"}, recoveries: []string{"{}"}, segments: []string{`{"_shards":{"total":2,"successful":1,"failed":1}}`}}
	if err := answers.refresh(t); err == nil || !strings.Contains(err.Error(), "only 1 of 2 shards answered") {
		t.Errorf("got %v, want the shortfall", err)
	}
}
