//go:build upgrade

package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/segmentio/kafka-go"
)

var captureDir = flag.String("capture", "", "write golden copies of what the release stored to this folder")

// capture saves what the servers hold now, if -capture asks for it.
func (r *rig) capture(mode string) {
	if *captureDir == "" {
		return
	}
	r.engineSays("", "POST", "/"+r.pipeline()+"/_refresh", "")
	hits, err := r.engine.Search(r.ctx, r.pipeline(), `{"size": 100}`)
	r.must(err)
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	documents, err := r.engine.Find(r.ctx, r.pipeline(), ids...)
	r.must(err)
	r.saveGolden(mode+".indexes.json", struct {
		Pipeline    string                     `json:"pipeline"`
		StateIndex  json.RawMessage            `json:"state_index"`
		Documents   map[string]json.RawMessage `json:"documents"`
		Generations json.RawMessage            `json:"generations"`
	}{r.id, r.engineGet("/" + r.pipeline() + "?filter_path=*.aliases,*.mappings"), documents, r.engineGet("/" + r.id + "_*/_mapping?filter_path=*.mappings._meta")})
	if r.broker != "" {
		r.captureKafka(mode)
	}
}

// captureKafka keeps the last two records of each operation and format, and the group's commits.
func (r *rig) captureKafka(mode string) {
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
	for _, rec := range slices.Backward(r.readTopic(r.pipeline())) {
		op := strings.Fields(rec.header)[1]
		if kind := [2]string{op, strings.Fields(rec.header)[0]}; kept[kind] < 2 {
			kept[kind]++
			saved.Records[op] = append(saved.Records[op], savedRecord{rec.partition, rec.header, rec.routing, rec.key, rec.value})
		}
		// Every partition starts with a mark, so each is seen.
		saved.Partitions = max(saved.Partitions, rec.partition+1)
	}
	var partitions []int
	for partition := range saved.Partitions {
		partitions = append(partitions, partition)
	}
	commits, err := r.kafkaClient().OffsetFetch(r.ctx, &kafka.OffsetFetchRequest{GroupID: r.pipeline(), Topics: map[string][]int{r.pipeline(): partitions}})
	r.must(err)
	r.must(commits.Error)
	for _, commit := range commits.Topics[r.pipeline()] {
		r.must(commit.Error)
		saved.Commits = append(saved.Commits, commit.Metadata)
	}
	r.saveGolden(mode+".events.json", saved)
}

func (r *rig) saveGolden(name string, value any) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	r.must(encoder.Encode(value))
	r.must(os.WriteFile(filepath.Join(*captureDir, name), text.Bytes(), 0o644))
}

func (r *rig) engineGet(path string) json.RawMessage {
	r.Helper()
	status, body, err := r.engine.Do(r.ctx, "GET", path, nil)
	r.must(err)
	if status != 200 {
		r.failf("GET %s: status %d: %s", path, status, body)
	}
	return body
}
