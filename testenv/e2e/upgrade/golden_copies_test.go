//go:build upgrade

package upgrade

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

var captureDir = flag.String("capture", "", "write golden copies of what the release stored to this folder")

// capture saves what the servers hold now, if -capture asks for it.
func capture(r *rig.Rig, mode string) {
	if *captureDir == "" {
		return
	}
	r.EngineSays("", "POST", "/"+r.Pipeline()+"/_refresh", "")
	hits, err := r.Engine.Search(r.Ctx, r.Pipeline(), `{"size": 100}`)
	r.Must(err)
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	documents, err := r.Engine.Find(r.Ctx, r.Pipeline(), ids...)
	r.Must(err)
	saveGolden(r, mode+".indexes.json", struct {
		Pipeline    string                     `json:"pipeline"`
		StateIndex  json.RawMessage            `json:"state_index"`
		Documents   map[string]json.RawMessage `json:"documents"`
		Generations json.RawMessage            `json:"generations"`
	}{r.ID, engineGet(r, "/"+r.Pipeline()+"?filter_path=*.aliases,*.mappings"), documents, engineGet(r, "/"+r.ID+"_*/_mapping?filter_path=*.mappings._meta")})
	if r.Broker != "" {
		captureKafka(r, mode)
	}
}

// captureKafka keeps the last two records of each operation and format, and the group's commits.
func captureKafka(r *rig.Rig, mode string) {
	type savedRecord struct {
		Partition int    `json:"partition"`
		Header    string `json:"header"`
		Routing   string `json:"routing,omitempty"`
		Key       string `json:"key"`
		Value     string `json:"value"`
	}
	var saved struct {
		Partitions int                      `json:"partitions"`
		Records    map[string][]savedRecord `json:"records"`
		Commits    []string                 `json:"commits"`
	}
	saved.Records = map[string][]savedRecord{}
	kept := map[[2]string]int{}
	for _, rec := range slices.Backward(r.ReadTopic(r.Pipeline())) {
		op := strings.Fields(rec.Header)[1]
		if kind := [2]string{op, strings.Fields(rec.Header)[0]}; kept[kind] < 2 {
			kept[kind]++
			saved.Records[op] = append(saved.Records[op], savedRecord{rec.Partition, rec.Header, rec.Routing, rec.Key, rec.Value})
		}
		// Every partition starts with a mark, so each is seen.
		saved.Partitions = max(saved.Partitions, rec.Partition+1)
	}
	var partitions []int
	for partition := range saved.Partitions {
		partitions = append(partitions, partition)
	}
	commits, err := r.KafkaClient().OffsetFetch(r.Ctx, &kafka.OffsetFetchRequest{GroupID: r.Pipeline(), Topics: map[string][]int{r.Pipeline(): partitions}})
	r.Must(err)
	r.Must(commits.Error)
	for _, commit := range commits.Topics[r.Pipeline()] {
		r.Must(commit.Error)
		saved.Commits = append(saved.Commits, commit.Metadata)
	}
	saveGolden(r, mode+".events.json", saved)
}

func saveGolden(r *rig.Rig, name string, value any) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	r.Must(encoder.Encode(value))
	r.Must(os.WriteFile(filepath.Join(*captureDir, name), text.Bytes(), 0o644))
}

func engineGet(r *rig.Rig, path string) json.RawMessage {
	r.Helper()
	status, body, err := r.Engine.Do(r.Ctx, "GET", path, nil)
	r.Must(err)
	if status != 200 {
		r.Failf("GET %s: status %d: %s", path, status, body)
	}
	return body
}
