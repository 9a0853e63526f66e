package tail

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

func TestLikeTablesShareAStoredLayout(t *testing.T) {
	tables := map[schema.Name]*table{}
	for i := range 100 {
		tenant := "t" + string(rune('a'+i%26))
		name := schema.Name{Database: "shop", Table: "orders_" + tenant + "_" + strconv.Itoa(i)}
		own := &table{Table: &schema.Table{Name: name}, known: i != 7, layout: []string{"id", "total"}}
		own.family = familyOf(plan.Shard{Family: "f", Variables: map[string]string{"tenant": "_" + tenant + "_"}}, name)
		tables[name] = own
		if i == 3 {
			own.layout = []string{"id", "note", "total"}
		}
	}
	text, err := json.Marshal(layoutsOf(tables))
	var stored map[string][]string
	if err != nil || json.Unmarshal(text, &stored) != nil || len(stored) != 3 {
		t.Fatalf("want an entry for the family, the altered table and the unknown one: %s, %v", text, err)
	}
	for name, own := range tables {
		if got := own.storedLayout(stored); own.known && !slices.Equal(got, own.layout) || !own.known && got != nil {
			t.Errorf("%s reads back as %v", name, got)
		}
	}
}
