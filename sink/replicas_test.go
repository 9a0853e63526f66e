package sink

import (
	"strings"
	"testing"
)

func TestRefreshWaitsForTheReplicasThatLackIt(t *testing.T) {
	const (
		behind = `{"shardId":"[i][0]","checkpoints_behind":"2","current_lag":"60000"}`
		level  = `{"shardId":"[i][1]","checkpoints_behind":"0","current_lag":"0"}`
		// The primary has yet to tell this one of the refresh.
		untold = `{"shardId":"[i][0]","checkpoints_behind":"1","current_lag":"0"}`
	)
	answers := []string{behind + "," + level, level + "," + behind, untold + "," + level, level}
	c := fake(t, func(path, _ string) (int, string) {
		switch {
		case strings.Contains(path, "/_settings"):
			return 200, `{"i":{"settings":{"index.replication.type":"SEGMENT"}},"j":{"settings":{"index.replication.type":"DOCUMENT"}}}`
		case path == "/_cat/segment_replication/i" && len(answers) > 0:
			answer := answers[0]
			answers = answers[1:]
			return 200, "[" + answer + "]"
		}
		return 200, `{"_shards":{"total":4,"successful":4}}`
	})
	must(t, c.Cluster.Refresh(t.Context(), []string{"i", "j"}))
	equal(t, len(answers), 0)
}
