package delivery

import (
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

	r.Configure(rig.ItemsIndex)
	r.Exec("UPDATE items SET name = 'new'")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	r.NeverReconciled()
}
