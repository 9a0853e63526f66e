package phpvalue

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func nested(depth int) string {
	return strings.Repeat("a:1:{i:0;", depth) + "N;" + strings.Repeat("}", depth)
}

var valid = map[string]string{
	`N;`: `null`, `b:0;`: `false`, "b:1;\n": `true`, `i:-9223372036854775808;`: `-9223372036854775808`,
	`d:0.1000000000000000055511151231257827;`: `0.1`, `d:1.0E+25;`: `1e+25`, `d:3;`: `3`,
	`s:0:"";`: `""`, `s:5:"café";`: `"café"`, `s:11:"C:\new\x";}";`: `"C:\\new\\x\";}"`,
	`a:0:{}`:                               `[]`,
	`a:2:{i:0;s:1:"a";i:1;a:1:{i:0;i:2;}}`: `["a",[2]]`,
	`a:2:{i:1;i:5;i:0;i:6;}`:               `{"1":5,"0":6}`,
	`a:2:{i:0;i:5;i:2;i:6;}`:               `{"0":5,"2":6}`,
	`a:2:{s:1:"k";i:1;s:1:"k";i:2;}`:       `{"k":2}`,
	`O:8:"stdClass":0:{}`:                  `{}`,
	`E:9:"Size:Tall";`:                     `"Tall"`,
	"O:3:\"Pot\":3:{s:1:\"a\";i:1;s:4:\"\x00*\x00b\";i:2;s:6:\"\x00Pot\x00c\";i:3;}": `{"a":1,"b":2,"c":3}`,
	// r takes a number of its own, and R does not.
	`a:4:{i:0;O:1:"A":0:{}i:1;r:2;i:2;i:7;i:3;R:4;}`: `[{},{},7,7]`,
	`a:4:{i:0;i:6;i:1;R:2;i:2;i:7;i:3;R:3;}`:         `[6,6,7,7]`,
	nested(MaxDepth):                                 strings.Repeat("[", MaxDepth) + "null" + strings.Repeat("]", MaxDepth),
}

func TestValuesBecomeJSON(t *testing.T) {
	t.Parallel()
	for text, want := range valid {
		if got, ok := AppendJSON([]byte("before"), []byte(text)); !ok || string(got) != "before"+want {
			t.Errorf("%q gives %s, %t, want %s", text, got, ok, want)
		}
		for end := range len(strings.TrimSpace(text)) {
			if got, ok := AppendJSON(nil, []byte(text[:end])); ok {
				t.Errorf("%q was cut off, and gives %s", text[:end], got)
			}
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	t.Parallel()
	// Each array holds the one before it twice.
	doubling := "a:40:{i:0;a:0:{}"
	for i := 1; i < 40; i++ {
		doubling += fmt.Sprintf("i:%d;a:2:{i:0;R:%d;i:1;R:%[2]d;}", i, i+1)
	}
	long := fmt.Sprintf(`s:%d:"%s";`, MaxBytes/2, strings.Repeat("x", MaxBytes/2))
	for _, text := range []string{
		`plain`, `{"a":1}`, `N;N;`, `b:2;`, `i:1.5;`, `d:INF;`, `d:NAN;`, `s:4:"café";`, `s:-1:"";`, "s:1:\"\xe9\";", `s:9999999999:"";`,
		`a:2:{i:0;N;}`, `a:1:{i:0;N;i:1;N;}`, `a:1:{N;N;}`, `a:-1:{}`, `a:9999999999:{}`, `C:1:"A":1:{x}`,
		`r:1;`, `a:1:{i:0;R:0;}`, `a:1:{i:0;R:3;}`, `a:1:{i:0;R:1;}`, doubling + "}", "a:3:{i:0;" + long + "i:1;R:2;i:2;R:2;}",
		nested(MaxDepth + 1), nested(1_000_000), fmt.Sprintf("a:%d:{%s}", MaxValues, strings.Repeat("i:0;N;", MaxValues)),
	} {
		if got, ok := AppendJSON(nil, []byte(text)); ok {
			t.Errorf("%.80q gives %.80s", text, got)
		}
	}
}

func FuzzAnyTextGivesJSONOrIsRefused(f *testing.F) {
	for text := range valid {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got, ok := AppendJSON(nil, text); ok && !json.Valid(got) {
			t.Fatalf("%q gives %q", text, got)
		}
	})
}
