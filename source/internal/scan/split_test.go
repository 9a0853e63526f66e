package scan

import (
	"slices"
	"testing"
)

func TestEvenPlaces(t *testing.T) {
	for _, c := range []struct {
		lowest, highest string
		want            []string
	}{
		{"1", "100", []string{"25", "49", "73"}},
		{"-9223372036854775808", "9223372036854775807", []string{"-4611686018427387905", "-2", "4611686018427387901"}},
		{"0", "18446744073709551615", []string{"4611686018427387903", "9223372036854775806", "13835058055282163709"}},
		{"1", "3", nil},
		{"", "", nil},
	} {
		var got []string
		for _, place := range evenPlaces(c.lowest, c.highest, 4) {
			got = append(got, place.Key)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("from %q to %q: got %q, want %q", c.lowest, c.highest, got, c.want)
		}
	}
}
