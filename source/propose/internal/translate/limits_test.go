package translate

import (
	"strings"
	"testing"
)

func TestIntricateStatementsAreRefused(t *testing.T) {
	for condition, refused := range map[string]bool{
		strings.Repeat("(", 60_000):                             true,
		strings.Repeat("EXISTS (SELECT 1 WHERE a) OR ", 200):    true,
		strings.Repeat("(", 32) + "a" + strings.Repeat(")", 32): false,
		"a = '" + strings.Repeat("( ON ", 300) + "'":            false,
	} {
		if err := refuseIntricate("SELECT 1 WHERE " + condition); (err != nil) != refused {
			t.Errorf("%.60s gives %v", condition, err)
		}
	}
}
