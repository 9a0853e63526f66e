package main

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// compareTrees returns the incompatible changes, sorted.
func compareTrees(releasedTree, newTree string) ([]string, error) {
	released, err := loadAPI(releasedTree)
	if err != nil {
		return nil, err
	}
	current, err := loadAPI(newTree)
	if err != nil {
		return nil, err
	}
	broken := renamedInJSON(released, current)
	for _, change := range apidiff.Changes(released, current).Changes {
		if !change.Compatible {
			broken = append(broken, change.Message)
		}
	}
	for i := range broken {
		broken[i] = strings.ReplaceAll(broken[i], publicMark, "")
	}
	slices.Sort(broken)
	return broken, nil
}

// renamedInJSON covers struct tags, which apidiff ignores. They name the fields
// of the JSON output and of the stored documents.
func renamedInJSON(released, current *types.Package) (broken []string) {
	for _, name := range released.Scope().Names() {
		now := jsonNames(current.Scope().Lookup(name))
		for field, was := range jsonNames(released.Scope().Lookup(name)) {
			if is, kept := now[field]; kept && is != was {
				broken = append(broken, fmt.Sprintf("%s.%s: JSON name changed from %q to %q", name, field, was, is))
			}
		}
	}
	return broken
}

// jsonNames maps a struct type's exported fields to their names in JSON.
func jsonNames(object types.Object) map[string]string {
	if _, isType := object.(*types.TypeName); !isType {
		return nil
	}
	fields, isStruct := object.Type().Underlying().(*types.Struct)
	if !isStruct {
		return nil
	}
	names := map[string]string{}
	for i := range fields.NumFields() {
		field := fields.Field(i)
		name, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
		if name == "" && !field.Embedded() {
			name = field.Name()
		}
		if field.Exported() {
			names[field.Name()] = name
		}
	}
	return names
}
