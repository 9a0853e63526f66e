//go:build full

package documents

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
)

// The texts are long, so that memory has room for few of them and the rest are found in the index.
func TestABacklogLargerThanMemoryIsEmbeddedOnceAndAfterLiveTexts(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		const rows = 3000
		r.Exec(titledItems + `SET cte_max_recursion_depth = 10000; INSERT INTO items
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) SELECT i, CONCAT(i, REPEAT('.', 10000)), 1 FROM n`)
		model := r.Model()
		r.Configuref(smallEmbedder+"indexes: {items: {table: items, "+titleVector+"}}", "one")
		r.Start("run")
		model.Set(fakemodel.Fault{Down: true})
		r.Tidemark("wait", "--skip-embeddings")
		r.Exec("UPDATE items SET price = 2; INSERT INTO items VALUES (0, 'live', 1)")
		r.Tidemark("wait", "--skip-embeddings")
		r.UntilCauses("embeddings_stalled")

		model.Set(fakemodel.Fault{})
		r.Wait()
		sent, texts := model.Texts(), map[string]string{"0": "live"}
		if place := slices.Index(sent, "live"); len(sent) != rows+1 || place > 500 {
			r.Failf("%d texts were embedded, and the live one came at %d", len(sent), place)
		}
		for i := 1; i <= rows; i++ {
			texts[strconv.Itoa(i)] = fmt.Sprintf("%d%s", i, slices.Repeat([]byte("."), 10000))
		}
		r.HasVectors("items", "one", texts)
		r.NeverReconciled()
	})
}

func TestAVectorThatWaitsInKafkaIsNotPaidForAgain(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.Exec(titledItems + "INSERT INTO items VALUES (1, 'kettle', 1)")
		model := r.Model()
		r.Configuref(smallEmbedder+"indexes: {items: {table: items, "+titleVector+"}}", "one")
		r.Start("run", "--role", "capture")
		sink := r.Start("run", "--role", "sink")
		r.Wait()
		sink.MustStop()
		for _, change := range []string{"title = 'jug'", "price = 2", "price = 3"} {
			r.Exec("UPDATE items SET " + change)
			r.Tidemark("run", "--once", "--role", "capture")
		}
		r.Start("run", "--role", "sink")
		r.Wait()
		r.HasVectors("items", "one", map[string]string{"1": "jug"})
		if sent := model.Texts(); !slices.Equal(sent, []string{"kettle", "jug"}) {
			r.Failf("the model has embedded %q", sent)
		}
	})
}

func TestADelegateEmbedsTheTextsOfItsShards(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		us, model := r.SecondServer(), r.Model()
		r.Exec(titledItems + "INSERT INTO items VALUES (1, 'kettle', 1)")
		us.Exec(titledItems + "INSERT INTO items VALUES (1, 'mug', 1); CREATE TABLE items_2 LIKE items; INSERT INTO items_2 VALUES (2, 'pan', 1)")
		r.ConfigureServers(us, fmt.Sprintf(smallEmbedder, "one")+`indexes: {items: {tables: 'items.*', id: "{_server}:{id}", `+titleVector+"}}")
		r.Start("run")
		r.Wait()

		// The leader leaves a pending document to a delegate that has never seen it.
		model.Set(fakemodel.Fault{Down: true})
		us.Exec("UPDATE items SET title = 'cup'")
		r.Tidemark("wait", "--skip-embeddings")
		r.Start("run", "--role", "capture").UntilLogged("capturing for the leader", 1)
		us.Exec("UPDATE items_2 SET price = 2; INSERT INTO items_2 VALUES (3, 'jug', 1)")
		r.Answers(1, "not synced", "wait", "--timeout", "3s")
		model.Set(fakemodel.Fault{})
		r.Wait()
		r.Tidemark("rebuild", r.Alias("items"))
		r.Answers(0, "us .*captured by", "status")
		r.HasVectors("items", "one", map[string]string{"eu:1": "kettle", "us:1": "cup", "us:2": "pan", "us:3": "jug"})
		if sent := model.Texts(); len(sent) != 5 {
			r.Failf("the model has embedded %q", sent)
		}
	})
}

func TestAPendingDocumentThatCannotBeWrittenHoldsUpNoWait(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.Exec("CREATE TABLE items (id INT PRIMARY KEY, title TEXT, price TEXT); INSERT INTO items VALUES (1, 'a', '1'), (2, 'b', '1'), (3, 'c', '1')")
		model := r.Model()
		r.Configuref(smallEmbedder+"indexes: {items: {table: items, mappings: {properties: {price: {type: long}}}, "+titleVector+"}}", "one")
		r.Start("run")
		r.Wait()
		model.Set(fakemodel.Fault{Down: true})
		r.Exec("UPDATE items SET title = CONCAT('new ', title)")
		r.Tidemark("wait", "--skip-embeddings")
		// The index refuses one, and another's row goes unseen.
		r.Exec("UPDATE items SET price = 'much' WHERE id = 1; SET sql_log_bin = 0; DELETE FROM items WHERE id = 2; SET sql_log_bin = 1")
		r.Answers(3, "", "wait", "--skip-embeddings")
		model.Set(fakemodel.Fault{})
		r.Answers(3, "", "wait")
		r.HasVectors("items", "one", map[string]string{"1": "a", "3": "new c"})
	})
}
