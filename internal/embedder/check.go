package embedder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
)

// Check has each server embed one word.
func (c *Client) Check(ctx context.Context) []model.Finding {
	findings := make([]model.Finding, len(c.servers))
	var checks sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(c.servers)) {
		checks.Go(func() { findings[i] = c.servers[name].check(ctx) })
	}
	checks.Wait()
	return findings
}

func (s *server) check(ctx context.Context) model.Finding {
	subject := "embedders." + s.name
	vector, err := s.model(s.Model, s.Dimensions).probe(ctx)
	fault, isFault := errors.AsType[*model.EmbedderError](err)
	switch {
	case err == nil:
		return model.NewFinding(model.Passed, subject, fmt.Sprintf("the model %s gives vectors of %d numbers", s.Model, len(vector)), "")
	case !isFault:
		return model.Finding{Severity: model.Unchecked, Subject: subject, Seen: err.Error(), Fix: "run the check again", Retry: true}
	case fault.Fix != "":
		return model.NewFinding(model.Problem, subject, fault.Problem, fault.Fix)
	case fault.RetryAfter > 0:
		return model.Finding{Severity: model.Unchecked, Subject: subject, Seen: fault.Problem, Fix: "run the check again in " + fault.RetryAfter.String(), Retry: true}
	}
	return model.NewFinding(model.Problem, subject, fault.Problem, "check url, and that the server is running and not overloaded")
}
