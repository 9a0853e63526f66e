package variables

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func refer(t *testing.T, v *Values, name, value string) string {
	t.Helper()
	reference, err := v.Reference(name, value)
	if err != nil {
		t.Fatal(err)
	}
	return reference
}

func where(sql string) model.Definition {
	return model.Definition{Selection: model.Selection{Where: sql}}
}

// Generations store references, so the same value must always give the same one.
func TestTheFingerprintStaysTheSame(t *testing.T) {
	if got, want := refer(t, New("shop"), "KEY", "opensesame"), "${KEY#1aa7369229b0}"; got != want {
		t.Errorf("the reference is %s, want %s", got, want)
	}
}

func TestAnotherProcessFindsTheValueInItsEnvironment(t *testing.T) {
	stored := where("k = '" + refer(t, New("shop"), "KEY", "first") + "'")
	t.Setenv("KEY", "second")
	if _, err := New("shop").Expand("items", stored); !model.IsError[*model.ConfigError](err) {
		t.Errorf("another value gives %v, want a ConfigError", err)
	}
	t.Setenv("KEY_OLD", "first")
	if got, err := New("shop").Expand("items", stored); err != nil || got.Where != "k = 'first'" {
		t.Errorf("got %q, %v", got.Where, err)
	}
}

func TestHide(t *testing.T) {
	v := New("shop")
	refer(t, v, "KEY", "0A1B2C3D4E5F'tail of it")
	refer(t, v, "N", "7")
	refer(t, v, "UNUSED", "syntax")
	for message, want := range map[string]string{
		"out of range in 'aes_decrypt(c,0x0a1b2c3d": "out of range in 'aes_decrypt(c,0x${KEY}",
		"bad syntax near 'tail of it')":             "bad syntax near ${KEY}')",
		"t7 has 7 of 77":                            "t7 has ${N} of 77",
	} {
		if got := v.Hide(message, "SELECT f(c, '0A1B2C3D4E5F'tail of it'), 7"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if printed := fmt.Sprintf("%v %+v %#v", v, v, v); strings.Contains(printed, "tail") {
		t.Errorf("it prints as %s", printed)
	}
}

func TestConceal(t *testing.T) {
	v := New("shop")
	key, n := refer(t, v, "KEY", "opensesame"), refer(t, v, "N", "7")
	configured := where("k = '" + key + "' AND n = " + n)
	for stored, want := range map[string]string{
		"k = 'opensesame' AND n = 7":   configured.Where,
		"k <> 'opensesame' AND t7 = 7": "k <> '" + key + "' AND t7 = 7",
		"k = 'an older key'":           "k = 'an older key'",
	} {
		if got := v.Conceal(where(stored), configured).Where; got != want {
			t.Errorf("%q becomes %q, want %q", stored, got, want)
		}
	}
}
