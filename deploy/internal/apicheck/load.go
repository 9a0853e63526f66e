package main

import (
	"errors"
	"fmt"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// publicMark starts the name of all that another module can import. It is a
// capital letter, so that apidiff takes the name for exported.
const publicMark = "Ω"

// loadAPI returns a tree's packages merged into one, with each name qualified by
// its import path. apidiff follows an alias only within a package. After the
// merge, a type that moved to another package behind an alias is to it a type
// that was renamed, whose fields and methods it goes on to compare.
func loadAPI(tree string) (*types.Package, error) {
	modules, err := publicModules(tree)
	if err != nil {
		return nil, err
	}
	merged := types.NewPackage("api", "api")
	for _, dir := range modules {
		loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, "./...")
		if err != nil {
			return nil, fmt.Errorf("load %s: %w", dir, err)
		}
		for _, p := range loaded {
			for _, problem := range p.Errors {
				err = errors.Join(err, problem)
			}
			if err != nil {
				return nil, fmt.Errorf("load %s: %w", p.PkgPath, err)
			}
			merge(merged, p.Types)
		}
	}
	if merged.Scope().Len() == 0 {
		return nil, fmt.Errorf("%s has no Go module that exports anything", tree)
	}
	return merged, nil
}

// publicModules includes nested modules: a package that becomes one keeps its import path.
func publicModules(tree string) (dirs []string, err error) {
	err = filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == tree {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == "internal" || name == "testdata" || strings.HasPrefix(name, ".")) {
			return filepath.SkipDir
		}
		if name == "go.mod" {
			dirs = append(dirs, filepath.Dir(path))
		}
		return nil
	})
	return dirs, err
}

func merge(into, from *types.Package) {
	importable := from.Name() != "main" && !slices.Contains(strings.Split(from.Path(), "/"), "internal")
	for _, name := range from.Scope().Names() {
		object := from.Scope().Lookup(name)
		qualified := from.Path() + "." + name
		if importable && object.Exported() {
			into.Scope().Insert(move(object, into, publicMark+qualified))
		} else {
			// A private type still counts where a public name leads to it.
			move(object, into, qualified)
		}
	}
}

// move returns the object as a member of another package.
func move(object types.Object, to *types.Package, name string) types.Object {
	switch o := object.(type) {
	case *types.TypeName:
		// In place, because every use of the type points to this object.
		*o = *types.NewTypeName(o.Pos(), to, name, o.Type())
		if origin := renamedGeneric(o.Type()); origin != nil {
			return types.NewTypeName(o.Pos(), to, name, origin)
		}
		return o
	case *types.Const:
		return types.NewConst(o.Pos(), to, name, o.Type(), o.Val())
	case *types.Func:
		return types.NewFunc(o.Pos(), to, name, o.Signature())
	default:
		return types.NewVar(o.Pos(), to, name, o.Type())
	}
}

// renamedGeneric returns B for an alias of the form A[T] = B[T], and otherwise nil.
// apidiff would take B[T] for an instance, which no generic type corresponds to.
func renamedGeneric(t types.Type) *types.Named {
	alias, isAlias := t.(*types.Alias)
	target, isNamed := types.Unalias(t).(*types.Named)
	if !isAlias || !isNamed || alias.TypeParams().Len() == 0 || alias.TypeParams().Len() != target.TypeArgs().Len() {
		return nil
	}
	for i := range alias.TypeParams().Len() {
		parameter := alias.TypeParams().At(i)
		if target.TypeArgs().At(i) != parameter || !types.Identical(parameter.Constraint(), target.TypeParams().At(i).Constraint()) {
			return nil
		}
	}
	return target.Origin()
}
