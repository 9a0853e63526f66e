package vector

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// bench is an attacher with a model that answers one call for each turn that it is given, and an index in memory.
type bench struct {
	model.DocumentReader
	model.Embedders
	*testing.T
	attacher *Attacher
	turns    chan struct{}
	// prompt makes the model answer with no turn.
	prompt bool

	mu    sync.Mutex
	index map[string][]byte
	sent  []string
}

var live = model.Origin{Sparing: model.SpareRecent}

func onBench(t *testing.T, test func(b *bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, turns: make(chan struct{}), index: map[string][]byte{}}
		log := slog.New(slog.DiscardHandler)
		embedding := model.Embedding{EmbeddingModel: model.EmbeddingModel{Model: "m", Dimensions: 1}, Text: "{title}"}
		own := target.New(model.Generation{Definition: model.Definition{Embeddings: map[string]model.Embedding{"v": embedding}}}, nil, b, 0, log)
		all, err := NewEmbedder(b, log).Attachers(target.Set{own}, nil, b)
		if err != nil {
			t.Fatal(err)
		}
		b.attacher = all[own]
		defer close(b.turns)
		defer b.attacher.Close()
		test(b)
	})
}

func (b *bench) BatchSize(model.EmbeddingModel) int { return 1 }

func (b *bench) Embed(_ context.Context, _ model.EmbeddingModel, texts []string) ([]model.Embedded, error) {
	b.mu.Lock()
	b.sent = append(b.sent, texts...)
	b.mu.Unlock()
	if !b.prompt {
		<-b.turns
	}
	return []model.Embedded{{Vector: []float32{float32(len(texts[0]))}}}, nil
}

func (b *bench) Fetch(_ context.Context, _ string, ids []string, _ model.FetchOptions) (stored []model.Stored, _ error) {
	for _, id := range ids {
		stored = append(stored, model.Stored{Body: b.index[id]})
	}
	return stored, nil
}

func titled(title string) []model.Document {
	return []model.Document{{Body: fmt.Appendf(nil, `{"title":%q}`, title)}}
}

// attach returns what a lane would publish.
func (b *bench) attach(id, title string, origin model.Origin) (body []byte) {
	err := b.attacher.Attach(b.Context(), []string{id}, titled(title), func(string) model.Origin { return origin }, func(_ []string, documents []model.Document) error {
		body = documents[0].Body
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	synctest.Wait()
	return body
}

// load returns what a load would publish for a page of one document.
func (b *bench) load(id string) (body []byte, took time.Duration) {
	began := time.Now()
	err := b.attacher.AttachToLoad(b.Context(), []string{id}, titled(id), func(_ []string, documents []model.Document, published func()) error {
		body = documents[0].Body
		published()
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	return body, time.Since(began)
}

func (b *bench) answer() {
	b.turns <- struct{}{}
	synctest.Wait()
}

func (b *bench) expect(body []byte, want string, pending bool) {
	b.Helper()
	if rest, entry := bookkeeping.Detach(body); string(rest) != want || (entry.Pending != 0) != pending {
		b.Fatalf("got %s with %+v, want %s and pending %v", rest, entry, want, pending)
	}
}

func TestAVectorStaysInMemoryUntilTheIndexHasIt(t *testing.T) {
	onBench(t, func(b *bench) {
		b.attacher.embedder.maxIdle = 0
		applied := make(chan struct{})
		go func() {
			_ = b.attacher.ReleaseApplied(b.Context(), func(ctx context.Context) error { return async.Await(ctx, applied) }) // it ends with the test
		}()
		b.index["1"] = b.attach("1", "jug", live)
		b.answer()
		held, _ := b.attacher.Ready(b.Context())
		inKafka := b.attach("1", "jug", model.Origin{})
		b.attacher.Published(held)
		synctest.Wait()
		b.expect(b.attach("1", "jug", live), `{"title":"jug","v":[3]}`, false)

		b.index["1"] = inKafka
		close(applied)
		synctest.Wait()
		b.expect(b.attach("1", "jug", live), `{"title":"jug","v":[3]}`, false)
		if kept := len(b.attacher.embedder.texts); kept != 0 || len(b.sent) != 1 {
			b.Fatalf("%d texts are kept, and these were sent: %q", kept, b.sent)
		}

		// An edit that is undone before the model answers has its vector back, and the mark keeps its time meanwhile.
		b.index["1"] = b.attach("1", "kettle", live)
		b.expect(b.index["1"], `{"title":"kettle","v":[3]}`, true)
		time.Sleep(time.Second)
		_, first := bookkeeping.Detach(b.index["1"])
		if _, second := bookkeeping.Detach(b.attach("1", "teapot", live)); second.Pending != first.Pending {
			b.Fatalf("the mark went from %d to %d", first.Pending, second.Pending)
		}
		b.expect(b.attach("1", "jug", live), `{"title":"jug","v":[3]}`, false)
	})
}

func TestLiveTextsPassALoadsAndOvertakenOnesAreNotSent(t *testing.T) {
	onBench(t, func(b *bench) {
		for i := range 20 {
			id := strconv.Itoa(i)
			b.index[id] = b.attach(id, "load "+id, model.Origin{})
		}
		b.attach("19", "load 19", live) // a price
		b.attach("17", "at once", live)
		b.attach("18", "draft", live)
		b.attach("18", "final", live)
		if next := b.sent[callsAtOnce:]; !slices.Equal(next, []string{"at once"}) {
			b.Fatalf("while the load's calls hung, these were sent: %q", next)
		}
		b.answer()
		b.answer()
		if next := b.sent[callsAtOnce+1:]; !slices.Equal(next, []string{"final", "load 4"}) {
			b.Fatalf("next came %q", next)
		}
	})
}

func TestABacklogPastTheRoomIsLeftToTheIndex(t *testing.T) {
	onBench(t, func(b *bench) {
		b.attacher.capacity = 10 * bytesPerText
		for i := range 100 {
			b.expect(b.attach(strconv.Itoa(i), strconv.Itoa(i), live), fmt.Sprintf(`{"title":"%d"}`, i), true)
		}
		if kept := len(b.attacher.embedder.texts); kept > 10 || !b.attacher.TakeLeftOut() {
			b.Fatalf("%d texts are kept, or the others were not reported", kept)
		}
	})
}

func TestALoadWaitsOnlyForAModelThatKeepsUp(t *testing.T) {
	onBench(t, func(b *bench) {
		go func() { b.turns <- struct{}{} }()
		prompt, _ := b.load("a")
		b.expect(prompt, `{"title":"a","v":[1]}`, false)
		late, waited := b.load("b")
		b.expect(late, `{"title":"b"}`, true)
		_, waitedAgain := b.load("c")
		if waited != loadPatience || waitedAgain != 0 || !b.attacher.TakeLeftOut() {
			b.Fatalf("pages waited %s and %s", waited, waitedAgain)
		}
		b.answer()
		if held, _ := b.attacher.Ready(b.Context()); !slices.Equal(held.IDs(model.Backfill), []string{"b"}) {
			b.Fatalf("these are ready: %v", held)
		}
	})
}

func TestASlowIndexDoesNotHaveALoadWrittenTwice(t *testing.T) {
	const slow = 3 * loadPatience
	onBench(t, func(b *bench) {
		b.prompt, b.attacher.capacity = true, 1
		go func() {
			_ = b.attacher.ReleaseApplied(b.Context(), func(ctx context.Context) error { return async.Sleep(ctx, slow) }) // it ends with the test
		}()
		// Each document is a batch, which waits for room and then for its lane.
		b.attacher.embedder.queueOf(b.attacher.layout[0].EmbeddingModel).length = maxBatchBytes
		ids, batches := []string{"a", "b", "c"}, 0
		err := b.attacher.AttachToLoad(b.Context(), ids, slices.Concat(titled("a"), titled("b"), titled("c")), func(ids []string, documents []model.Document, published func()) error {
			for i, id := range ids {
				b.expect(documents[i].Body, fmt.Sprintf(`{"title":%q,"v":[1]}`, id), false)
			}
			time.Sleep(slow)
			published()
			batches++
			return nil
		})
		if err != nil || batches < 2 {
			b.Fatalf("after %d batches: %v", batches, err)
		}
	})
}

func TestALoadWaitsOnceForSinksThatAreNotRunning(t *testing.T) {
	onBench(t, func(b *bench) {
		b.prompt, b.attacher.capacity = true, 1
		b.load("a")
		late, waited := b.load("b")
		b.expect(late, `{"title":"b"}`, true)
		if _, waitedAgain := b.load("c"); waited != roomPatience || waitedAgain != 0 || !b.attacher.TakeLeftOut() {
			b.Fatalf("pages waited %s and %s", waited, waitedAgain)
		}
	})
}

func TestALoadDoesNotGiveUpOnAModelThatHasJustBeenAsked(t *testing.T) {
	onBench(t, func(b *bench) {
		b.attach("replayed", "replayed", model.Origin{})
		go func() {
			time.Sleep(time.Second)
			b.turns <- struct{}{}
			b.turns <- struct{}{}
		}()
		body, _ := b.load("a")
		b.expect(body, `{"title":"a","v":[1]}`, false)
	})
}
