package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/testenv"
)

const goodsTable = `CREATE TABLE goods (id INT PRIMARY KEY, title VARCHAR(80), description TEXT, price DECIMAL(8, 2));
INSERT INTO goods VALUES (1, 'Umbrella', 'Folding, windproof', 15), (2, 'Kettle', 'Cordless, 1.7 litres', 30), (3, 'Toaster', 'Two slices', 25),
  (4, 'Desk lamp', 'Dimmable LED', 40), (5, 'Wool socks', 'Three pairs', 12), (6, 'Bicycle pump', 'With a gauge', 18)`

const goodsIndex = `embedders:
  small: {url: %q, model: %s}
indexes:
  goods:
    table: goods
    embeddings:
      vector: {text: "{title}\n{description}"}
`

// semanticTour searches by meaning. No query shares a word with the product that it must find.
func (s *stage) semanticTour(ctx context.Context) (err error) {
	heading("Starting Ollama with all-MiniLM-L6-v2 (downloaded on first use)")
	if s.ollama, err = testenv.StartOllama(ctx); err != nil {
		return err
	}
	heading("Syncing a few goods, with a vector each")
	if err := s.execute(ctx, goodsTable); err != nil {
		return err
	}
	if err := s.startTidemark(fmt.Sprintf(goodsIndex, s.ollama.URL(), testenv.OllamaModel)); err != nil {
		return err
	}
	if err := s.waitAndFind(ctx, "something to boil water in", "Kettle"); err != nil {
		return err
	}

	heading("Stopping the model, then changing a price and adding a product")
	if err := s.ollama.Stop(); err != nil {
		return err
	}
	if err := s.execute(ctx, "UPDATE goods SET price = 19 WHERE id = 2;\nINSERT INTO goods VALUES (7, 'Tent', 'Two people, 2 kg', 90)"); err != nil {
		return err
	}
	if _, err := s.cli.Succeed(ctx, "wait", "--skip-embeddings"); err != nil {
		return err
	}
	hits, err := s.engine.Search(ctx, "goods", `{"query":{"terms":{"price":[19,90]}}}`)
	if err != nil {
		return err
	} else if len(hits) != 2 {
		return fmt.Errorf("%d of 2 changes have arrived", len(hits))
	}
	fmt.Println("$ tidemark wait --skip-embeddings\nBoth have arrived. The kettle has kept its vector, and the tent waits for one.")

	heading("Starting the model again")
	if err := s.ollama.Start(ctx); err != nil {
		return err
	}
	return s.waitAndFind(ctx, "shelter for a camping trip", "Tent")
}

func (s *stage) execute(ctx context.Context, statements string) error {
	for statement := range strings.SplitSeq(statements, ";\n") {
		fmt.Printf("mysql> %s;\n", statement)
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) waitAndFind(ctx context.Context, query, want string) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	numbers, err := s.ollama.Embed(ctx, query)
	if err != nil {
		return err
	}
	vector, err := json.Marshal(numbers)
	if err != nil {
		return err
	}
	hits, err := s.engine.Search(ctx, "goods", fmt.Sprintf(`{"knn":{"field":"vector","query_vector":%s,"k":3,"num_candidates":10}}`, vector))
	if err != nil {
		return err
	}
	titles := make([]string, len(hits))
	for i, hit := range hits {
		var found document
		if err := json.Unmarshal(hit.Source, &found); err != nil {
			return err
		}
		titles[i] = found.Title
	}
	fmt.Printf("Nearest to %q: %s\n", query, strings.Join(titles, ", "))
	if len(titles) == 0 || titles[0] != want {
		return fmt.Errorf("the search did not find %s first", want)
	}
	return nil
}
