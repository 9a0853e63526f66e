package binlog

import (
	"slices"
	"testing"
)

func TestDatabasesAreKnownOnlyFromAWholeList(t *testing.T) {
	// Flags, a catalog, a time zone and an invoker come before the list.
	const before = "\x00\x00\x00\x00\x00" + "\x06\x03std" + "\x05\x03UTC" + "\x0b\x04root\x01%"
	for list, want := range map[string][]string{
		"\x0c\x02a\x00shop\x00\x0d\x01\x02\x03": {"a", "shop"},
		"":                                      nil,
		"\x0c\xfe":                              nil,
		"\x0c\x02\x00shop\x00":                  nil,
		"\x0c\x02a\x00sh":                       nil,
		"\x63\x0c\x01a\x00":                     nil,
	} {
		if got := sessionOf([]byte(before + list)).Databases; !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", list, got, want)
		}
	}
}
