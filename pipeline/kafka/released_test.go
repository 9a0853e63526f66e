package kafka

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/model"
)

// releasedEvents is what `make capture-release` saved of the topic and the group.
type releasedEvents struct {
	Partitions int
	Records    map[model.Op][]struct {
		Partition                   int
		Header, Routing, Key, Value string
	}
	Commits []string
}

func eachRelease(t *testing.T, test func(t *testing.T, released releasedEvents)) {
	paths, err := filepath.Glob("../../testenv/testdata/releases/*/*.events.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no golden copies: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var released releasedEvents
			if err := json.Unmarshal(text, &released); err != nil {
				t.Fatal(err)
			}
			test(t, released)
		})
	}
}

func TestReleasedRecordsOpenWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, released releasedEvents) {
		var d decoder
		for _, op := range []model.Op{model.Put, model.Delete, model.Fail, opMark} {
			if len(released.Records[op]) == 0 {
				t.Errorf("the release has no record of the operation %q", op)
			}
			for _, saved := range released.Records[op] {
				version, headers := 1, []kafkago.Header{{Key: "tidemark", Value: []byte(saved.Header)}}
				if saved.Routing != "" {
					version, headers = 2, append(headers, kafkago.Header{Key: "tidemark-routing", Value: []byte(saved.Routing)})
				}
				e, err := d.decode(&kafkago.Record{
					Headers: headers, Key: kafkago.NewBytes([]byte(saved.Key)), Value: kafkago.NewBytes([]byte(saved.Value)),
				})
				if err != nil {
					t.Fatalf("%+v: %v", saved, err)
				}
				// Written out here, because today's encoder may write a later format.
				header := fmt.Sprintf("%d %s %d", version, e.Op, e.Version)
				if op != opMark {
					header += " " + e.Index
				}
				if header != saved.Header || e.Routing != saved.Routing || e.ID != saved.Key || string(e.Body) != saved.Value {
					t.Errorf("%+v is read as %+v", saved, e)
				}
				if slot := model.Slot(e.ID, released.Partitions); op != opMark && slot != saved.Partition {
					t.Errorf("%+v would now go to partition %d, and could be overtaken", saved, slot)
				}
			}
		}
	})
}

func TestReleasedCommitsOpenWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, released releasedEvents) {
		if len(released.Commits) == 0 {
			t.Error("the golden copy has no commit")
		}
		for _, metadata := range released.Commits {
			p, err := parsePosition(7, metadata)
			read := fmt.Sprintf("1 %d %d", p.epoch, p.last)
			if p.reach != 0 {
				read += fmt.Sprintf(" %d", p.reach)
			}
			if err != nil || read != metadata {
				t.Errorf("%q is read as %+v, %v", metadata, p, err)
			}
		}
	})
}
