package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Misfits describes the fields of m that actual maps as a type that cannot hold them.
// hasUnsigned says whether the engine has unsigned_long, for which keyword otherwise stands in.
func (m Mapping) Misfits(actual Mapping, path string, hasUnsigned bool) (misfits []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		wanted := m.Properties[name]
		switch known, ok := actual.Child(name); {
		case !ok || wanted.Kind() == "":
		case known.Disabled() && wanted.ofJSON: // it holds them as it always has: see newlySearchable
		case wanted.holdsFields() && known.holdsFields():
			misfits = append(misfits, wanted.Misfits(known, path+name+".", hasUnsigned)...)
		case known.Kind() == "keyword" && wanted.Kind() == UnsignedLong && !hasUnsigned:
		case !known.holds(wanted):
			misfits = append(misfits, fmt.Sprintf("field %s is mapped as %s but now needs %s", path+name, known.typeName(), wanted.typeName()))
		case known.Dimensions() > 0 && wanted.Dimensions() > 0 && known.Dimensions() != wanted.Dimensions():
			misfits = append(misfits, fmt.Sprintf("field %s is mapped with %d dimensions but now needs %d", path+name, known.Dimensions(), wanted.Dimensions()))
		}
	}
	return misfits
}

// holds reports whether searches of m find every value of a field that would now be mapped as wanted.
func (m Mapping) holds(wanted Mapping) bool {
	switch m.typeName() {
	case wanted.typeName():
		return true
	case flatObject, Opaque().typeName():
		return wanted.keyed
	case KNNVector, PlainVector:
		return wanted.Kind() == DenseVector
	case "text":
		return wanted.Kind() == "keyword"
	case "keyword":
		// Only short text has a subfield.
		return wanted.Kind() == "text" && len(wanted.Subfields) > 0
	}
	return false
}

func (m Mapping) typeName() string {
	if m.Disabled() {
		return "unsearched JSON"
	}
	return m.Kind()
}

// Unsearchable returns the dotted paths of the fields that are only stored, and that user does not name.
func (m Mapping) Unsearchable(user Mapping, prefix string) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		field, path := m.Properties[name], prefix+name
		if (field.Disabled() || field.Kind() == "binary") && !user.names(path) {
			paths = append(paths, path)
		} else if field.holdsFields() {
			paths = append(paths, field.Unsearchable(user, path+".")...)
		}
	}
	return paths
}

// names reports whether a mapping has a field, however its path is split between objects and dots.
func (m Mapping) names(path string) bool {
	for name, field := range m.Properties {
		if rest, inside := strings.CutPrefix(path, name+"."); name == path || inside && field.names(rest) {
			return true
		}
	}
	return false
}

// DisabledIn returns the dotted paths of the fields of JSON that m maps and actual does not.
func (m Mapping) DisabledIn(actual Mapping, prefix string) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		wanted := m.Properties[name]
		known, _ := actual.Child(name)
		if known.Disabled() && wanted.ofJSON && !wanted.Disabled() {
			paths = append(paths, prefix+name)
		} else if known.holdsFields() {
			paths = append(paths, wanted.DisabledIn(known, prefix+name+".")...)
		}
	}
	return paths
}
