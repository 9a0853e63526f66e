package embedder

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
)

// probeText is what every working model takes.
const probeText = "tidemark"

// remoteModel is what is known about one model at one server.
type remoteModel struct {
	server     *server
	name       string
	dimensions int
	// length is what every vector must have. It is zero until the configuration, an index or an answer has told.
	length atomic.Int64
	// form is the index in forms of the one that the server takes.
	form      atomic.Int32
	confirmed atomic.Bool
}

// forms are the ways to ask, from best to plainest. Many models refuse `dimensions` even if it is their own length.
var forms = []struct{ dimensions, base64 bool }{{true, true}, {false, true}, {true, false}, {false, false}}

// embed fills in results. A batch that is refused while the model takes another text is halved.
func (m *remoteModel) embed(ctx context.Context, texts []string, results []model.Embedded) error {
	for tries := 1; ; tries++ {
		form := m.form.Load()
		vectors, err := m.ask(ctx, texts, form)
		refused, isRefusal := errors.AsType[*refusal](err)
		if !isRefusal {
			for i, vector := range vectors {
				results[i] = judge(vector)
			}
			return err
		}
		if _, err := m.probe(ctx); err != nil {
			return err
		}
		switch half := len(texts) / 2; {
		case m.form.Load() != form && tries <= len(forms):
		case half > 0:
			if err := m.embed(ctx, texts[:half], results[:half]); err != nil {
				return err
			}
			return m.embed(ctx, texts[half:], results[half:])
		case tries >= refused.triesToBelieve():
			results[0].Refusal = refused.text
			return nil
		}
	}
}

// triesToBelieve is more than one, because an outage may have ended just before the probe. A 500 is the
// weakest evidence: some servers answer so to a long text, and others now and then to any.
func (r *refusal) triesToBelieve() int {
	if r.status == http.StatusInternalServerError {
		return 5
	}
	return 2
}

// judge keeps from the index a vector that would get its whole document refused.
func judge(vector []float32) model.Embedded {
	if squares := dot(vector, vector); squares == 0 || math.IsNaN(squares) || squares > math.MaxFloat32 {
		return model.Embedded{Refusal: "the model's vector for it is all zeros, or not made of finite numbers"}
	}
	return model.Embedded{Vector: vector}
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

// probe embeds probeText, in a plainer form if the server refuses the present one. Its refusal is an outage.
func (m *remoteModel) probe(ctx context.Context) ([]float32, error) {
	present := m.form.Load()
	vectors, err := m.ask(ctx, []string{probeText}, present)
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case err == nil && judge(vectors[0]).Refusal != "":
		return nil, m.server.fault("the model answers with a vector of zeros, or not of finite numbers", "check that it is a model for embeddings")
	case err == nil:
		return vectors[0], nil
	case !isRefusal:
		return nil, err
	case refused.status == http.StatusInternalServerError:
		return nil, m.server.fault(refused.text, "")
	}
	for i, form := range forms {
		if int32(i) == present || m.dimensions == 0 && !form.dimensions {
			continue
		}
		vectors, err := m.ask(ctx, []string{probeText}, int32(i))
		if err == nil {
			m.form.Store(int32(i))
			return vectors[0], nil
		} else if !model.IsError[*refusal](err) {
			return nil, err
		}
	}
	return nil, m.server.fault(refused.text, "it refuses every text, so check url, model and dimensions")
}

// ask makes one request, and checks the length of the vectors.
func (m *remoteModel) ask(ctx context.Context, texts []string, form int32) ([][]float32, error) {
	r := request{Model: m.name, Input: texts}
	if forms[form].dimensions {
		r.Dimensions = m.dimensions
	}
	if forms[form].base64 {
		r.Format = "base64"
	}
	vectors, err := m.server.exchange(ctx, r)
	if err != nil {
		return nil, err
	}
	m.length.CompareAndSwap(0, int64(len(vectors[0])))
	length := int(m.length.Load())
	if wrong := slices.IndexFunc(vectors, func(v []float32) bool { return len(v) != length }); wrong >= 0 {
		got := len(vectors[wrong])
		return nil, m.server.fault(fmt.Sprintf("the model %s gives vectors of %d numbers, where %d are expected", m.name, got, length),
			fmt.Sprintf("correct the model, or set dimensions: %d, which takes a rebuild", got))
	}
	return vectors, nil
}

// sameModel is the cosine above which two vectors of one text are taken to be from one model.
const sameModel = 0.9999

// confirm makes sure of an older generation's model. Some servers have one model and answer with it
// whatever the name, which would mix the vectors of two models in one index.
func (m *remoteModel) confirm(ctx context.Context) error {
	if m.name == m.server.Model || m.confirmed.Load() {
		return nil
	}
	older, err := m.probe(ctx)
	if fault, ok := errors.AsType[*model.EmbedderError](err); ok && fault.Fix != "" {
		return m.server.fault(fault.Problem, keepOlderModel(m.name))
	} else if err != nil {
		return err
	}
	present, err := m.server.model(m.server.Model, m.server.Dimensions).probe(ctx)
	if fault, ok := errors.AsType[*model.EmbedderError](err); ok && fault.Fix == checkModel {
		present = nil // a server that lacks one model tells them apart
	} else if err != nil {
		return err
	}
	// A shorter vector of the same model is the start of the longer one.
	n := min(len(older), len(present))
	if a, b := older[:n], present[:n]; dot(a, b) > sameModel*math.Sqrt(dot(a, a)*dot(b, b)) {
		return m.server.fault(fmt.Sprintf("asked for the model %s, the server answers as it does for %s", m.name, m.server.Model), keepOlderModel(m.name))
	}
	m.confirmed.Store(true)
	return nil
}
