//go:build full

package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestEngineCrashWhileCaptureFillsKafka(t *testing.T) {
	t.Parallel()
	engine, err := testenv.StartSearch(t.Context(), testenv.SearchOptions{Settings: map[string]string{"http.max_content_length": "64kb"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	})
	r := newRig(t, setup{kafka: true, ownEngine: engine, limit: 5 * time.Minute})
	r.createItems(400)
	// Each partition's share is past the engine's limit on a request.
	r.exec("ALTER TABLE items MODIFY name MEDIUMTEXT NOT NULL; UPDATE items SET name = REPEAT('long ', 600), updated_at = updated_at")
	r.configure(itemsIndex + shortLease)
	r.start("run")
	r.wait()
	r.equal("items", itemsOracle)

	r.must(engine.Kill())
	r.exec("UPDATE items SET name = 'down'; DELETE FROM items WHERE id % 10 = 0")
	r.untilPublished("399", "down")
	// The lease lives in the engine too, and capture must outlast it.
	lapsed := time.Now().Add(4 * time.Second)
	for n := 0; time.Now().Before(lapsed); n++ {
		name := "still down " + strconv.Itoa(n)
		r.exec("UPDATE items SET name = '" + name + "' WHERE id = 1")
		r.untilPublished("1", name)
		time.Sleep(500 * time.Millisecond)
	}
	r.must(engine.Start(r.ctx))
	r.wait()
	r.equal("items", itemsOracle)
	r.neverReconciled()

	r.exec("UPDATE items SET name = IF(id = 2, REPEAT('huge ', 20000), 'up')")
	r.answers(3, "", "wait")
	r.answers(0, `^\S+  \S+  2  .*http.max_content_length.*\n$`, "failures", "list")
	r.equal("items", "SELECT id, JSON_OBJECT('id', id, 'name', IF(id = 2, 'down', name)) FROM items")
}

func TestBrokerCrashAndRetention(t *testing.T) {
	t.Parallel()
	broker, err := testenv.StartKafka(t.Context(), testenv.KafkaOptions{Properties: map[string]string{
		"log.retention.check.interval.ms": "200", "log.initial.task.delay.ms": "0",
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Close(); err != nil {
			t.Error(err)
		}
	})
	r := newRig(t, setup{kafka: true, ownBroker: broker, limit: 5 * time.Minute})
	r.createItems(100)
	r.configure(itemsIndex + "kafka: {partitions: 1}")
	capture, sink := r.start("run", "--role", "capture"), r.start("run", "--role", "sink")
	r.wait()

	inFlight := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.exec("UPDATE items SET name = 'in flight' WHERE id <= 50")
	r.must(inFlight.Await(r.ctx, 1))
	r.must(broker.Kill())
	inFlight.Release()
	r.exec("UPDATE items SET name = 'down' WHERE id > 40; DELETE FROM items WHERE id % 10 = 0")
	capture.untilLogged("cannot publish to Kafka", 1)
	r.untilCauses("kafka_unreachable")
	r.must(broker.Start(r.ctx))
	r.wait()
	r.equal("items", itemsOracle)
	r.neverReconciled()

	sink.stop()
	r.exec("DELETE FROM items WHERE id % 10 = 1; UPDATE items SET name = 'expired'")
	r.untilPublished("99", "expired")
	r.emptyTopic()
	r.start("run", "--role", "sink")
	r.wait()
	r.equal("items", itemsOracle)
	r.answers(0, "before a sink had read them", "jobs", "list", "--json")
}
