package shard

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/source/internal/docid"
)

func TestRepeatedIDsAreFoundOnceInAnyRoom(t *testing.T) {
	for seed := range uint64(20) {
		random, counts := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
		ids := make([]string, 500)
		for i := range ids {
			ids[i] = strconv.Itoa(random.IntN(2000))
			counts[ids[i]]++
		}
		maps.DeleteFunc(counts, func(_ string, count int) bool { return count == 1 })
		each := func(see func(string) error) error {
			for _, id := range ids {
				if err := see(id); err != nil {
					return err
				}
			}
			return nil
		}
		for _, room := range []int{16, 100, 1000} {
			var found []string
			err := eachRepeated(each, room, func(id string) error {
				found = append(found, id)
				return nil
			})
			slices.Sort(found)
			if err != nil || !slices.Equal(found, slices.Sorted(maps.Keys(counts))) {
				t.Errorf("seed %d, room %d: found %d of %d: %v", seed, room, len(found), len(counts), err)
			}
		}
	}
}

func TestVariablesStayNamesAndText(t *testing.T) {
	v := substitution{values: map[string]string{"n": "1", "odd": "a`b'c\\ d.e"}}
	for sql, want := range map[string]string{
		"FROM t_{n}_x JOIN {odd}.t":    "FROM `t_1_x` JOIN `a``b'c\\ d.e`.t",
		"`t{odd}` = '{odd}' /* {n} */": "`ta``b'c\\ d.e` = 'a`b''c\\\\ d.e' /* {n} */",
		"a REGEXP 'x{2}' OR t_{n}.b":   "a REGEXP 'x{2}' OR `t_1`.b",
	} {
		if got := v.inSQL(sql); got != want {
			t.Errorf("%s became %s, want %s", sql, got, want)
		}
	}
	if got, want := v.inName("{odd}.t_{n}"), "`a``b'c\\ d.e`.`t_1`"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhichIDsCouldCollide(t *testing.T) {
	number := func(prefix, suffix string) docid.Outline {
		return docid.Outline{Prefix: prefix, Suffix: suffix, NumberFirst: true, NumberLast: true}
	}
	for _, c := range []struct {
		a, b    docid.Outline
		collide bool
	}{
		{number("", ""), number("", ""), true},
		{number("1", ""), number("11", ""), true},
		{number("post", ""), number("post-", ""), true},
		{number("", ""), number("", "-2"), true},
		{docid.Outline{}, number("page-", ""), true},
		{number("", ""), number("page-", ""), false},
		{number("post-", ""), number("post-note-", ""), false},
		{number("", "@eu"), number("", "@us"), false},
		{number("", ""), number("", "-page"), false},
	} {
		if c.a.Overlaps(c.b) != c.collide || c.b.Overlaps(c.a) != c.collide {
			t.Errorf("%+v and %+v: want %v", c.a, c.b, c.collide)
		}
	}
}

func TestVariablesFollowTheQuotingOfTheMode(t *testing.T) {
	v := substitution{map[string]string{"odd": `a"b\`}, "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"}
	if got, want := v.inSQL(`'\' = "{odd}" OR '{odd}'`), `'\' = "a""b\" OR 'a"b\'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
