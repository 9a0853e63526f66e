// Package lists has the operations on slices that the standard library lacks.
// None changes its argument, and an empty result is nil.
package lists

import "slices"

// Map returns what convert makes of each item, in order.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := slices.Grow([]U(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Filter returns the items that match, in order.
func Filter[T any](items []T, match func(T) bool) (matching []T) {
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		}
	}
	return matching
}

// Find returns the first item that matches.
func Find[T any](items []T, match func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}

// First returns the first item that matches, or the zero value.
func First[T any](items []T, match func(T) bool) T {
	item, _ := Find(items, match)
	return item
}

// FlatMap joins the lists that convert makes of the items, in order.
func FlatMap[T, U any](items []T, convert func(T) []U) []U {
	return slices.Concat(Map(items, convert)...)
}
