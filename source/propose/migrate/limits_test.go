package migrate

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	many := strings.Repeat
	const deep, long, sources = "more than 32 deep", "more than 50000", "more than 500 inputs"
	for name, c := range map[string]struct{ text, want string }{
		"size":                {"input {" + many(" ", 1<<20), "larger than 1 MiB"},
		"Logstash lists":      {"input { jdbc { a => " + many("[", 900_000), deep},
		"Logstash hashes":     {"input { jdbc { " + many("a => {", 100_000), deep},
		"Logstash branches":   {"filter { " + many("if [a] {", 100_000), deep},
		"Logstash length":     {logstash("a => ["+many("1,", 400_000)+"]", "", ""), long},
		"Logstash condition":  {logstash("", "if "+many("[a] or ", 1000)+"[a] {}", ""), "condition at line 2 has more than 1000"},
		"Logstash inputs":     {"input { " + many("jdbc { statement => Q } ", 501) + "}", sources},
		"Logstash outputs":    {"input { " + many("jdbc { statement => Q } ", 30) + "} output { " + many("elasticsearch {} ", 30) + "}", sources},
		"Logstash statement":  {logstash("statement => '"+many("(", 900_000)+"'", "", ""), "over 64 KiB"},
		"Logstash parameters": {logstash("statement => '"+many(":p ", 10_000)+"' parameters => {p => '"+many("x", 900_000)+"'}", "", ""), "over 64 KiB"},
		"YAML lists":          {"esMapping: " + many("[", 900_000), deep},
		"YAML closed lists":   {canal("a: " + many("[", 40) + many("]", 40)), deep},
		"YAML length":         {canal("skips: [" + many("a,", 60_000) + "]"), long},
		"YAML keys":           {canal(many("a: 1,", 20_000)), "more than 1000 keys"},
		"YAML alias":          {canal("a: &a [" + many("x,", 300) + "], b: [" + many("*a ,", 300) + "]"), long},
		"YAML alias to self":  {canal("a: &a [*a]"), deep},
		"YAML documents":      {many(canal("")+"---\n", 501), sources},
		"TOML lists":          {"my_addr = " + many("[", 900_000), deep},
		"TOML after a string": {"my_addr = '''\n\"'''''\na = \"\"\"\\\"\"\"'\"\"\"\nb = " + many("[", 900_000), deep},
		"TOML tables":         {"my_addr = " + many("{a=", 300_000), deep},
		"TOML dots":           {"my_addr = 'h'\n" + many("a.", 400_000) + "a = 1", deep},
		"TOML length":         {river(many("'t',", 200_000), ""), long},
		"TOML sources":        {river(many("'t',", 501), ""), sources},
	} {
		if _, err := read(t, c.text); !model.IsError[*model.ConfigError](err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %.300v, want %q", name, err, c.want)
		}
	}
}

func TestBracketsInStringsAndCommentsAreNotNesting(t *testing.T) {
	brackets := strings.Repeat("[{(.", 40)
	mustRead(t, logstash("a => '"+brackets+"' # "+brackets+"\n", "", ""))
	mustRead(t, river("'t'", "table = '"+brackets+"' # "+brackets+"\nindex = \"\"\"\n"+brackets+`"""`))
}
