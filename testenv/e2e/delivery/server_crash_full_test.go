//go:build full

package delivery

import (
	"strconv"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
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
	r := rig.New(t, rig.Setup{Kafka: true, OwnEngine: engine, Limit: 5 * time.Minute})
	r.CreateItems(400)
	// Each partition's share is past the engine's limit on a request.
	r.Exec("ALTER TABLE items MODIFY name MEDIUMTEXT NOT NULL; UPDATE items SET name = REPEAT('long ', 600), updated_at = updated_at")
	r.Configure(rig.ItemsIndex + rig.ShortLease)
	r.Start("run")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)

	r.Must(engine.Kill())
	r.Exec("UPDATE items SET name = 'down'; DELETE FROM items WHERE id % 10 = 0")
	untilPublished(r, "399", "down")
	// The lease lives in the engine too, and capture must outlast it.
	lapsed := time.Now().Add(4 * time.Second)
	for n := 0; time.Now().Before(lapsed); n++ {
		name := "still down " + strconv.Itoa(n)
		r.Exec("UPDATE items SET name = '" + name + "' WHERE id = 1")
		untilPublished(r, "1", name)
		time.Sleep(500 * time.Millisecond)
	}
	r.Must(engine.Start(r.Ctx))
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	r.NeverReconciled()

	r.Exec("UPDATE items SET name = IF(id = 2, REPEAT('huge ', 20000), 'up')")
	r.Answers(3, "", "wait")
	r.Answers(0, `^\S+  \S+  2  .*http.max_content_length.*\n$`, "failures", "list")
	r.Equal("items", "SELECT id, JSON_OBJECT('id', id, 'name', IF(id = 2, 'down', name)) FROM items")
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
	r := rig.New(t, rig.Setup{Kafka: true, OwnBroker: broker, Limit: 5 * time.Minute})
	r.CreateItems(100)
	r.Configure(rig.ItemsIndex + "kafka: {partitions: 1}")
	capture, sink := r.Start("run", "--role", "capture"), r.Start("run", "--role", "sink")
	r.Wait()

	inFlight := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.Exec("UPDATE items SET name = 'in flight' WHERE id <= 50")
	r.Must(inFlight.Await(r.Ctx, 1))
	r.Must(broker.Kill())
	inFlight.Release()
	r.Exec("UPDATE items SET name = 'down' WHERE id > 40; DELETE FROM items WHERE id % 10 = 0")
	capture.UntilLogged("cannot publish to Kafka", 1)
	r.UntilCauses("kafka_unreachable")
	r.Must(broker.Start(r.Ctx))
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	r.NeverReconciled()

	sink.MustStop()
	r.Exec("DELETE FROM items WHERE id % 10 = 1; UPDATE items SET name = 'expired'")
	untilPublished(r, "99", "expired")
	emptyTopic(r)
	r.Start("run", "--role", "sink")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	r.Answers(0, "before a sink had read them", "jobs", "list", "--json")
}
