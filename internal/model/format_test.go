package model

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

var format1Fields = strings.Fields(`Selection UpdatedAt ExpiresAt Settings Mappings Table Where Columns Exclude Computed
	Include Join Through Many OrderBy Link.Table Link.Join`)

// Each field is set alone, so one that is added without a thought for FormatOf fails here.
func TestEveryLaterKeyTakesALaterFormat(t *testing.T) {
	try := func(prefix string, of reflect.Type, place func(reflect.Value) Definition) {
		for i := range of.NumField() {
			value := reflect.New(of).Elem()
			switch field := value.Field(i); field.Kind() {
			case reflect.String:
				field.SetString("x")
			case reflect.Bool:
				field.SetBool(true)
			case reflect.Slice:
				field.Set(reflect.MakeSlice(field.Type(), 1, 1))
			case reflect.Map:
				field.Set(reflect.MakeMap(field.Type()))
				field.SetMapIndex(reflect.ValueOf("x"), reflect.Zero(field.Type().Elem()))
			}
			name := prefix + of.Field(i).Name
			if got := FormatOf(place(value)); (got == 1) != slices.Contains(format1Fields, name) {
				t.Errorf("%s of %s takes format %d", name, of, got)
			}
		}
	}
	including := func(i Include) Definition {
		return Definition{Selection: Selection{Include: map[string]Include{"x": i}}}
	}
	try("", reflect.TypeFor[Definition](), func(v reflect.Value) Definition { return v.Interface().(Definition) })
	try("", reflect.TypeFor[Selection](), func(v reflect.Value) Definition { return including(Include{Selection: v.Interface().(Selection)}) })
	try("", reflect.TypeFor[Include](), func(v reflect.Value) Definition { return including(v.Interface().(Include)) })
	try("Link.", reflect.TypeFor[Link](), func(v reflect.Value) Definition { return including(Include{Through: new(v.Interface().(Link))}) })
}
