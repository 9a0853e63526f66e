package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/poll"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const (
	minArticles, hotArticles = 200, 20
	modelName                = "chaos"
	// refusedArticle is the id of a row that the writer leaves to refuseText.
	refusedArticle = "0"
)

// articles is the workload of an index with embeddings. The writer stores beside each title the vector that
// the stand-in gives it, in a column that only the oracle reads.
type articles struct {
	server *database
	dice

	model *fakemodel.Server
	// modelBusy gives the model one fault at a time, and guards refusals.
	modelBusy sync.Mutex
	refusals  int

	hot, cold, spent []int
	lastID, titles   int
}

func loadArticles(ctx context.Context, server *database, model *fakemodel.Server, o options) (*articles, error) {
	w := &articles{server: server, dice: dice{rand.New(rand.NewPCG(o.seed, 5))}, model: model, lastID: o.articles}
	title, vector := titleAndVector("Taken")
	rows := []string{fmt.Sprintf("(%s, 0, %s, %s)", refusedArticle, title, vector)}
	for id := 1; id <= o.articles; id++ {
		title, vector := w.newTitle()
		w.spent, rows = append(w.spent, id), append(rows, fmt.Sprintf("(%d, 0, %s, %s)", id, title, vector))
	}
	w.hot, w.spent = slices.Clone(w.spent[:hotArticles]), w.spent[hotArticles:]
	_, err := server.db().ExecContext(ctx, `CREATE TABLE articles (id INT PRIMARY KEY, revision INT NOT NULL, title VARCHAR(40) NOT NULL, expected JSON);
		INSERT INTO articles VALUES `+strings.Join(rows, ","))
	return w, err
}

// newTitle returns SQL for a title and its vector. Some are empty, and some are those of other rows.
func (w *articles) newTitle() (title, vector string) {
	w.titles++
	number := w.titles
	switch w.IntN(10) {
	case 0:
		return "''", "NULL"
	case 1:
		number = w.IntN(number)
	}
	return titleAndVector(fmt.Sprint("Title ", number))
}

func titleAndVector(title string) (quoted, vector string) {
	numbers, _ := json.Marshal(fakemodel.Vector(modelName, title, fakemodel.DefaultLength)) // finite numbers always encode
	return "'" + title + "'", "'" + string(numbers) + "'"
}

func (w *articles) embedders() string {
	return fmt.Sprintf("embedders: {small: {url: %q, model: %s, dimensions: %d, request_timeout: 2s}}\n", w.model.URL(), modelName, fakemodel.DefaultLength)
}

func (w *articles) definition() string {
	return w.server.only(`{settings: {` + rareRefresh + `}, table: articles, exclude: [expected], embeddings: {vector: {text: "{title}"}}}`)
}

func (w *articles) oracle() []oracle.Query {
	// A patch leaves out what is null.
	return []oracle.Query{{DB: w.server.db(), SQL: `SELECT id,
		JSON_MERGE_PATCH(JSON_OBJECT('id', id, 'revision', revision, 'title', title), JSON_OBJECT('vector', expected)) FROM articles`}}
}

func (*articles) mayReturn(string) bool { return false }

func (w *articles) watched() []string { return texts(w.hot) }

func (w *articles) beginRound(time.Duration) {
	w.cold, w.spent = append(w.cold, w.spent...), nil
	w.Shuffle(len(w.cold), func(i, j int) { w.cold[i], w.cold[j] = w.cold[j], w.cold[i] })
}

func (w *articles) step(ctx context.Context) (int64, error) {
	var hot []int
	for _, slot := range w.Perm(hotArticles)[:8] {
		hot = append(hot, w.hot[slot])
	}
	statements := []string{w.retitle(hot[0]), "UPDATE articles SET revision = revision + 1 WHERE id IN " + list(hot[1:])}
	if len(w.cold) > 0 {
		statements, w.cold = append(statements, w.change(w.cold[0])...), w.cold[1:]
	}
	rows, _, err := w.server.attempt(ctx, statements, w.oneIn(25))
	return rows, err
}

func (w *articles) retitle(id int) string {
	title, vector := w.newTitle()
	return fmt.Sprintf("UPDATE articles SET revision = revision + 1, title = %s, expected = %s WHERE id = %d", title, vector, id)
}

func (w *articles) change(id int) []string {
	if w.oneIn(5) {
		title, vector := w.newTitle()
		w.lastID++
		w.spent = append(w.spent, w.lastID)
		return []string{fmt.Sprint("DELETE FROM articles WHERE id = ", id), fmt.Sprintf("INSERT INTO articles VALUES (%d, 0, %s, %s)", w.lastID, title, vector)}
	}
	w.spent = append(w.spent, id)
	if w.oneIn(3) {
		return []string{fmt.Sprint("UPDATE articles SET revision = revision + 1 WHERE id = ", id)}
	}
	return []string{w.retitle(id)}
}

var modelFaults = []kind{
	{"model down", 1, onModel(fakemodel.Fault{Down: true})},
	{"model silent", 1, onModel(fakemodel.Fault{Hold: true})},
	{"model busy", 1, onModel(fakemodel.Fault{Status: http.StatusTooManyRequests, RetryAfter: 1})},
	{"model failing", 1, onModel(fakemodel.Fault{Status: http.StatusInternalServerError})},
	{"model of another length", 1, onModel(fakemodel.Fault{Length: fakemodel.DefaultLength + 1})},
	{"model refusing a text", 1, (*world).refuseText},
}

// onModel keeps a fault until a request has met it, and for a while after that.
func onModel(f fakemodel.Fault) injector {
	return func(w *world, ctx context.Context, d dice) error {
		a := w.embedded
		a.modelBusy.Lock()
		defer a.modelBusy.Unlock()
		before := a.model.Counts().Faulted
		a.model.Set(f)
		defer a.model.Set(fakemodel.Fault{})
		err := poll.Until(ctx, func() error {
			if a.model.Counts().Faulted == before {
				return errors.New("no process has called the model")
			}
			return nil
		})
		return errors.Join(err, sleep(ctx, d.between(0, 2*lease)))
	}
}

// refuseText keeps a title that the model refuses until it is listed, and its document has lost the earlier title's vector.
func (w *world) refuseText(ctx context.Context, _ dice) error {
	a := w.embedded
	a.modelBusy.Lock()
	defer a.modelBusy.Unlock()
	a.refusals++
	refused := fmt.Sprint("Refused ", a.refusals)
	a.model.Set(fakemodel.Fault{Refuse: refused})
	defer a.model.Set(fakemodel.Fault{})
	if err := a.setRefusedArticle(ctx, refused); err != nil {
		return err
	}
	err := poll.Until(ctx, func() error {
		failures, err := w.operator.Failures(ctx)
		if !slices.ContainsFunc(failures, func(f product.Failure) bool { return f.ID == refusedArticle && strings.Contains(f.Reason, "no vector") }) {
			return errors.Join(err, sleep(ctx, lease/4), errors.New("the refused text is not listed as a failure"))
		}
		source, err := w.engine.ask(ctx, http.MethodGet, "/"+w.name+"_articles/_source/"+refusedArticle)
		if err == nil && (!strings.Contains(string(source), refused) || strings.Contains(string(source), "vector")) {
			err = errors.Join(sleep(ctx, lease/4), fmt.Errorf("the article with the title %q is %s", refused, source))
		}
		return err
	})
	return errors.Join(err, a.setRefusedArticle(ctx, fmt.Sprint("Taken ", a.refusals)))
}

func (w *articles) setRefusedArticle(ctx context.Context, text string) (err error) {
	title, vector := titleAndVector(text)
	statement := fmt.Sprintf("UPDATE articles SET revision = revision + 1, title = %s, expected = %s WHERE id = %s", title, vector, refusedArticle)
	for broken := true; broken && err == nil; {
		_, broken, err = w.server.attempt(ctx, []string{statement}, false)
	}
	return err
}
