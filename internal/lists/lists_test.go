package lists

import (
	"slices"
	"strconv"
	"testing"
)

func even(n int) bool { return n%2 == 0 }

func TestResultsKeepTheOrder(t *testing.T) {
	numbers := []int{3, 4, 1, 2}
	if got := Map(numbers, strconv.Itoa); !slices.Equal(got, []string{"3", "4", "1", "2"}) {
		t.Errorf("Map gave %q", got)
	}
	if got := FlatMap(numbers[:2], func(n int) []int { return []int{n, -n} }); !slices.Equal(got, []int{3, -3, 4, -4}) {
		t.Errorf("FlatMap gave %v", got)
	}
	if got := Filter(numbers, even); !slices.Equal(got, []int{4, 2}) {
		t.Errorf("Filter gave %v", got)
	}
	if got, found := Find(numbers, even); got != 4 || !found {
		t.Errorf("Find gave %d, %t", got, found)
	}
}

func TestEmptyResultsAreNil(t *testing.T) {
	if got := Map([]int{}, strconv.Itoa); got != nil {
		t.Errorf("Map gave %#v", got)
	}
	if got := Filter([]int{1}, even); got != nil {
		t.Errorf("Filter gave %#v", got)
	}
	if got, found := Find([]int{1}, even); got != 0 || found {
		t.Errorf("Find gave %d, %t", got, found)
	}
}
