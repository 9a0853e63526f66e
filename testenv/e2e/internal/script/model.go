package script

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
)

// model FAULT [VALUE]
func (s *Script) setModelFault(st Step) {
	value := st.arg(1, "")
	faults := map[string]func(f *fakemodel.Fault){
		"up":     func(*fakemodel.Fault) {},
		"down":   func(f *fakemodel.Fault) { f.Down = true },
		"hold":   func(f *fakemodel.Fault) { f.Hold = true },
		"slow":   func(f *fakemodel.Fault) { f.Delay = time.Duration(s.number(value)) * time.Millisecond },
		"busy":   func(f *fakemodel.Fault) { f.Status, f.RetryAfter = http.StatusTooManyRequests, s.number(value) },
		"status": func(f *fakemodel.Fault) { f.Status = s.number(value) },
		"refuse": func(f *fakemodel.Fault) { f.Refuse = value },
		"length": func(f *fakemodel.Fault) { f.Length = s.number(value) },
		"key":    func(f *fakemodel.Fault) { f.Key = value },
		"only":   func(f *fakemodel.Fault) { f.Model = value },
	}
	var fault fakemodel.Fault
	lookUp(s, "fault", faults, st.Args[0])(&fault)
	s.seenFaulted = s.Model().Counts().Faulted
	s.Model().Set(fault)
}

// faulted [TIMES]
func (s *Script) awaitModelFault(st Step) {
	s.Until(func() error {
		if met := s.Model().Counts().Faulted - s.seenFaulted; met < s.number(st.arg(0, "1")) {
			return fmt.Errorf("%d requests have met the model's fault", met)
		}
		return nil
	})
}

// embedded COUNT [TEXT...]
func (s *Script) checkEmbedded(st Step) {
	texts := s.Model().Texts()[s.seenTexts:]
	s.seenTexts += len(texts)
	if len(texts) != s.number(st.Args[0]) || slices.ContainsFunc(st.Args[1:], func(text string) bool { return !slices.Contains(texts, text) }) {
		s.Failf("the model has embedded %d texts: %.80q", len(texts), texts[:min(len(texts), 20)])
	}
}
