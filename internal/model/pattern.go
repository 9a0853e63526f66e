package model

import "slices"

// JSONTypes returns what the engine takes a new field of the kind for, or nil if that could be anything.
func (k FieldKind) JSONTypes() []string {
	switch k {
	case FieldInteger, FieldUnsigned:
		return []string{"long"}
	case FieldNumber:
		return []string{"double", "long"}
	case FieldBoolean:
		return []string{"boolean"}
	case FieldKeyword, FieldString, FieldText, FieldDate, FieldSQLTime, FieldBinary:
		return []string{"string", "date"}
	case FieldObject, FieldKeyed, FieldPoint:
		return []string{"object"}
	default:
		return nil
	}
}

// Common returns a kind whose mapping serves the values and the searches of both.
func (k FieldKind) Common(other FieldKind) (_ FieldKind, exists bool) {
	both := func(kinds ...FieldKind) bool { return slices.Contains(kinds, k) && slices.Contains(kinds, other) }
	switch {
	case k == other:
		return k, k != FieldObject
	case both(FieldInteger, FieldUnsigned, FieldNumber):
		return FieldNumber, true
	case both(FieldKeyword, FieldString, FieldText):
		return FieldString, true
	}
	return k, false
}

// MapTogether reports whether two patterns with these values can have one prefix. The
// engine must be able to tell their fields apart by their JSON, or to map them alike.
func MapTogether(a, b Field) bool {
	x, y := a.Kind.JSONTypes(), b.Kind.JSONTypes()
	_, alike := a.Kind.Common(b.Kind)
	return alike && a.Type == b.Type || x != nil && y != nil && !slices.ContainsFunc(x, func(t string) bool { return slices.Contains(y, t) })
}
