package documents

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
)

const (
	smallEmbedder = `embedders: {small: {url: "${MODEL_URL}", model: %s, dimensions: 8}}` + "\n"
	titledItems   = "CREATE TABLE items (id INT PRIMARY KEY, title TEXT, price INT);"
	titleVector   = `embeddings: {vector: {embedder: small, text: "{title}"}}`
)

func TestAnEditEmbedsOnlyItsPassages(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		var manual strings.Builder
		for i := range 30 {
			fmt.Fprintf(&manual, "Step %d of the manual is <here>.\n\n", i)
		}
		r.Exec(titledItems + "INSERT INTO items VALUES (1, '" + manual.String() + "', 1)")
		model := r.Model()
		r.Configuref(smallEmbedder+`indexes: {items: {table: items, embeddings: {passages: {embedder: small, text: "{title}", chunk: {size: 50, overlap: 0}}}}}`, "one")
		r.Tidemark("run", "--once")
		if sent := len(model.Texts()); sent != 30 {
			r.Failf("%d passages were embedded", sent)
		}

		r.Exec("UPDATE items SET title = CONCAT('A preface comes before it all.\n\n', REPLACE(title, 'Step 17', 'Stage 17')), price = 2")
		r.Tidemark("run", "--once")
		r.Tidemark("verify", r.Alias("items"))
		edited := slices.Sorted(slices.Values(model.Texts()[30:]))
		if !slices.Equal(edited, []string{"A preface comes before it all.", "Stage 17 of the manual is <here>."}) {
			r.Failf("the edit had these embedded: %q", edited)
		}
		r.HasVectors("items", "one", map[string]string{"1": ""})
		r.EngineSays(`"Stage 17 of the manual is [^"]*","vector"|"vector":\[[^]]*\],"text":"Stage 17`, "GET", "/"+r.Alias("items")+"/_source/1", "")
	})
}

// untilStalled returns once a generation's model has failed for some seconds, which is more than a swap takes.
func untilStalled(r *rig.Rig, generation int) {
	r.Helper()
	stalled := regexp.MustCompile(fmt.Sprintf(`(?s)"embeddings_stalled".*-%06d has documents that wait`, generation))
	r.Until(func() error {
		status, err := r.CLI.Run(r.Ctx, "status", "--json")
		if err == nil && !stalled.MatchString(status.Stdout) {
			err = fmt.Errorf("the model has not stalled: %s", status.Stdout)
		}
		return err
	})
}

func TestARebuildDoesNotSwapWhileVectorsArePending(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.Exec(titledItems + "INSERT INTO items VALUES (1, 'kettle', 1), (2, 'mug', 2)")
		model, config := r.Model(), rig.AnyPort+smallEmbedder+"indexes: {items: {table: items, "+titleVector+"}}"
		r.Configuref(config, "one")
		d := r.Start("run")
		r.Wait()
		r.WrittenOnce("items", 2)

		model.Set(fakemodel.Fault{Model: "one"})
		r.Configuref(config, "two")
		rebuild := r.Launch("rebuild", r.Alias("items"))
		untilStalled(r, 2)
		r.ServedBy("items", 1)
		r.UntilJob("rebuild", rig.WaitsFor("for its vectors"))
		// The model that is away holds up no other.
		r.Exec("UPDATE items SET title = 'jug' WHERE id = 2")
		r.Wait()
		r.ServedBy("items", 1)
		texts := map[string]string{"1": "kettle", "2": "jug"}
		r.HasVectors("items", "one", texts)

		model.Set(fakemodel.Fault{})
		rebuild.EndsWith(0, "")
		r.ServedBy("items", 2)
		r.HasVectors("items", "two", texts)

		model.Set(fakemodel.Fault{Down: true})
		r.Exec("UPDATE items SET title = 'pan' WHERE id = 2")
		d.UntilMetric("pending_vectors{_items", 1, 1)
		model.Set(fakemodel.Fault{})
		d.UntilMetric("pending_vectors{_items", 0, 0)
	})
}
