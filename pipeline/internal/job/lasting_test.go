package job

import (
	"strings"
	"testing"
)

func TestOnlyLastingFailuresCountAgainstARebuild(t *testing.T) {
	for name, c := range map[string]struct {
		// lists has the failed ids after each number of barriers.
		lists []string
		want  int
	}{
		"a move ends":           {[]string{"1", ""}, 0},
		"other rows move next":  {[]string{"1", "2"}, 0},
		"a row moves twice":     {[]string{"1", "1", "2"}, 0},
		"bad rows beside moves": {[]string{"9 1 8", "9 2 8", "3 9 8"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			barriers := 0
			got, err := countLasting(
				func() ([]string, error) { return strings.Fields(c.lists[barriers]), nil },
				func() error { barriers++; return nil },
			)
			if got != c.want || err != nil {
				t.Errorf("counted %d (%v), want %d", got, err, c.want)
			}
		})
	}
}
