package schema

import "slices"

// Sought returns the parent's columns whose index could lead from a row to its parents. The join converts the others.
func (j Join) Sought() Key {
	return slices.DeleteFunc(slices.Clone(j), Pair.convertsParents).Parents()
}

func (p Pair) convertsParents() bool {
	collated := p.comparison() == asText && p.Own.Collation != p.Parents.Collation && !p.inParents
	return collated || p.Parents.Zoned() || slices.Contains(p.Parents.Labels, "")
}
