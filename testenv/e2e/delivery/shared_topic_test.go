package delivery

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestANewPipelineKeepsOffATopicThatIsInUse(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Kafka: true})
	r.CreateItems(10)
	r.Configure(rig.ItemsIndex)
	r.Start("run")
	r.Wait()

	r.Configuref("name: %s-copy\nkafka: {topic: %s, group: %[2]s}\nindexes: {copy: {table: items}}", r.ID, r.Pipeline())
	for _, command := range [][]string{{"run"}, {"run", "--role", "sink"}, {"run", "--once"}, {"apply"}} {
		r.Answers(2, "kafka.topic: .*another pipeline's; give this one its own name", command...)
	}
	r.Check(2, "error kafka.topic: .*another pipeline's")

	// The checks at the start have passed before this cluster answers.
	late := r.NewSwitchboard("")
	r.Configuref("name: %s-copy\nelasticsearch: {url: 'http://%s'}\nkafka: {topic: %s, group: %[3]s}\nindexes: {copy: {table: items}}", r.ID, late.Addr(), r.Pipeline())
	copied := r.Launch("run")
	copied.UntilLogged("cannot read the pipeline's state", 1)
	late.LeadTo(strings.TrimPrefix(r.SearchURL, "http://"))
	copied.EndsWith(2, "kafka.topic: .*another pipeline's")

	r.Configure(rig.ItemsIndex)
	r.Exec("UPDATE items SET name = 'new'")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	r.NeverReconciled()
}

// The topic has the events of the pipeline's earlier life, and the cluster has nothing.
func TestASinkMayStartBeforeTheFirstLeader(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Kafka: true})
	r.CreateItems(10)
	r.Configure(rig.ItemsIndex)
	earlier := r.Start("run")
	r.Wait()
	earlier.MustStop()
	r.EngineSays("true", http.MethodDelete, "/"+r.Pipeline()+","+r.Alias("items")+"-000001", "")

	sink := r.Start("run", "--role", "sink")
	r.Until(func() error {
		if log := sink.Log(); !strings.Contains(log, "waiting for a leader") && !strings.Contains(log, "applying events") {
			return fmt.Errorf("%s neither waits nor works", sink)
		}
		return nil
	})
	r.Start("run", "--role", "capture")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
}
