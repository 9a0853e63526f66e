package plural

import "testing"

func TestOf(t *testing.T) {
	for want, got := range map[string]string{
		"0 rows":             Of(0, "row"),
		"1 row":              Of(1, "row"),
		"1,234,567 rows":     Of(int64(1_234_567), "row"),
		"1 index":            Of(1, "index"),
		"2 indexes":          Of(2, "index"),
		"101 failed answers": Of(101, "failed answer"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
