package pipeline

import "github.com/tidemark/tidemark/internal/model"

// Finding is the result of one check. It is part of the Go API, so programs outside this module need a name for it.
type Finding = model.Finding
