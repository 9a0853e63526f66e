//go:build full

package documents

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// The texts are long, so that memory has room for few of them and the rest are found in the index.
func TestABacklogLargerThanMemoryIsEmbeddedOnceAndAfterLiveTexts(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		const rows = 3000
		r.Exec(titledItems + `INSERT INTO items WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
			SELECT i + base, CONCAT(i + base, REPEAT('.', 10000)), 1 FROM n, (SELECT 0 AS base UNION SELECT 1000 UNION SELECT 2000) AS thousands`)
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

func untilFaulted(r *rig.Rig, more int) {
	r.Helper()
	want := r.Model().Counts().Faulted + more
	r.Until(func() error {
		if met := r.Model().Counts().Faulted; met < want {
			return fmt.Errorf("%d requests have met the model's fault, want %d", met, want)
		}
		return nil
	})
}

func TestASwapAlsoWaitsForTextsThatCameWhileItWaited(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.Exec(titledItems + "INSERT INTO items VALUES (1, 'kettle', 1)")
		model, config := r.Model(), smallEmbedder+"indexes: {items: {table: items, "+titleVector+"}}"
		r.Configuref(config, "one")
		r.Start("run")
		r.Wait()
		model.Set(fakemodel.Fault{Model: "one"})
		r.Configuref(config, "two")
		rebuild := r.Launch("rebuild", r.Alias("items"))
		r.UntilJob("rebuild", rig.WaitsFor("for its vectors"))
		untilStalled(r, 2)

		r.Exec("INSERT INTO items VALUES (2, 'jug', 1); DELETE FROM items WHERE id = 1")
		r.Wait()
		untilFaulted(r, 3) // by now they are seconds apart
		r.ServedBy("items", 1)
		model.Set(fakemodel.Fault{})
		rebuild.EndsWith(0, "")
		r.HasVectors("items", "two", map[string]string{"2": "jug"})
	})
}

func TestTheLeaderAndADelegateShareTheRateCap(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		const perSecond, each = 4, 24
		us, model := r.SecondServer(), r.Model()
		r.Exec(titledItems)
		us.Exec(titledItems)
		r.ConfigureServers(us, fmt.Sprintf(smallEmbedder, fmt.Sprint("one, max_texts_per_second: ", perSecond))+
			`indexes: {items: {tables: 'items.*', id: "{_server}:{id}", `+titleVector+"}}")
		r.Start("run")
		r.Wait()
		r.Start("run", "--role", "capture").UntilLogged("capturing for the leader", 1)

		began := time.Now()
		const insert = "INSERT INTO items WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i, CONCAT('%s', i), 1 FROM n"
		r.Exec(fmt.Sprintf(insert, each, "eu"))
		us.Exec(fmt.Sprintf(insert, each, "us"))
		// A slow machine can only send fewer.
		r.Until(func() error {
			sent := model.Counts().Texts
			if allowed := perSecond * (1 + time.Since(began).Seconds()); float64(sent) > allowed {
				r.Failf("%d texts were sent when the cap allowed %.1f", sent, allowed)
			} else if sent < 2*each {
				return fmt.Errorf("%d texts were sent", sent)
			}
			return nil
		})
		r.Wait()
		r.Answers(0, "us .*captured by", "status")
	})
}

func TestPricesArriveWhileTheModelIsBusySlowOrRefusesTheKey(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		const key = "hush-hush"
		r.Exec(titledItems + "INSERT INTO items VALUES (1, 'kettle', 0)")
		model := r.Model()
		r.Configuref(rig.AnyPort+smallEmbedder+"indexes: {items: {table: items, "+titleVector+"}}", "one, api_key: "+key)
		d := r.Start("run")
		r.Wait()
		get := func(from search.Client, path string, want int) string {
			r.Helper()
			status, body, err := from.Do(r.Ctx, http.MethodGet, path, nil)
			if err != nil || status != want {
				r.Failf("GET %s: status %d, want %d: %s (error: %v)", path, status, want, body, err)
			}
			return string(body)
		}
		site, earlier := search.Client{URL: d.Site()}, "kettle"
		for i, fault := range []fakemodel.Fault{{Status: http.StatusTooManyRequests, RetryAfter: 2}, {Delay: time.Hour}, {Key: "another"}} {
			title := fmt.Sprint("jug ", i)
			model.Set(fault)
			r.Exec(fmt.Sprintf("UPDATE items SET title = '%s'", title))
			if fault.Delay == 0 {
				untilStalled(r, 1)
			}
			r.Exec("UPDATE items SET price = price + 1")
			get(site, "/v1/wait?timeout=1m&skip_embeddings=true", http.StatusOK)
			r.EngineSays(fmt.Sprintf(`"price":%d\b`, i+1), "GET", "/"+r.Alias("items")+"/_search", "")
			r.HasVectors("items", "one", map[string]string{"1": earlier})
			shown := get(site, "/v1/wait?timeout=1s", http.StatusGatewayTimeout) + get(site, "/v1/overview", http.StatusOK) + get(site, "/metrics", http.StatusOK) +
				get(r.Engine, "/*"+r.ID+"*/_search?size=100", http.StatusOK) + get(r.Engine, "/*"+r.ID+"*", http.StatusOK) + d.Log()
			if strings.Contains(shown, key) || fault.Key != "" && !strings.Contains(shown, "check api_key") {
				r.Failf("the key is shown, or its fault is not: %s", shown)
			}
			model.Set(fakemodel.Fault{Key: key})
			r.Wait()
			earlier = title
			r.HasVectors("items", "one", map[string]string{"1": title})
		}
		if counts := model.Counts(); counts.Early > 0 || counts.Texts != 4 {
			r.Failf("the model has seen %+v", counts)
		}
	})
}

func TestANewTemplateTakesARebuildThatSendsOnlyNewTexts(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.Exec(titledItems + "INSERT INTO items VALUES (1, 'kettle', 5), (2, 'jug', NULL)")
		model, config := r.Model(), smallEmbedder+`indexes: {items: {table: items, embeddings: {vector: {text: %q}}}}`
		r.Configuref(config, "one", "{title}")
		r.Tidemark("run", "--once")
		r.Configuref(config, "one", "{title} {price}")
		r.Answers(3, `(?s)rebuild.*texts to send to the model: 1\n`, "plan")
		r.Tidemark("rebuild", r.Alias("items"))
		r.HasVectors("items", "one", map[string]string{"1": "kettle 5", "2": "jug"})
		if sent := model.Texts(); len(sent) != 3 {
			r.Failf("the model has embedded %q", sent)
		}
	})
}
