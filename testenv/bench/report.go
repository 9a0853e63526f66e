//go:build bench && linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const resultsFormat = 1

// results is results.json.
type results struct {
	Format  int      `json:"format"`
	Results []result `json:"results"`
}

// result is one scenario's, whole, since its neighbours may come from other invocations.
type result struct {
	Scenario string              `json:"scenario"`
	Time     time.Time           `json:"time"`
	Setup    setup               `json:"setup"`
	Options  options             `json:"options"`
	Rows     []row               `json:"table"`
	Samples  map[string][]sample `json:"samples"`
}

// row is a line of the table. A figure that was not measured is nil.
type row struct {
	Work      string   `json:"work"`
	Unit      string   `json:"unit"`
	Ours      *float64 `json:"ours"`
	Against   string   `json:"against,omitempty"`
	Reference *float64 `json:"reference,omitempty"`
	Ratio     *float64 `json:"ratio,omitempty"`
	Target    *target  `json:"target,omitempty"`
	Caveats   []string `json:"caveats,omitempty"`
}

// judged returns the figure that the target bounds, or nil if there is none.
func (r row) judged() *float64 {
	switch {
	case r.Target == nil:
		return nil
	case r.Against == "":
		return r.Ours
	}
	return r.Ratio
}

func (t target) metBy(figure float64) bool {
	return t.AtMost && figure <= t.Bound || !t.AtMost && figure >= t.Bound
}

func (r row) targetText() string {
	text := "≥ "
	if r.Target.AtMost {
		text = "≤ "
	}
	if r.Against == "" {
		return text + number(r.Target.Bound) + " " + r.Unit
	}
	return text + strconv.FormatFloat(r.Target.Bound, 'g', -1, 64)
}

func readResults(dir string) (results, error) {
	path := filepath.Join(dir, "results.json")
	all := results{Format: resultsFormat}
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return all, nil
	} else if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err == nil && all.Format > resultsFormat {
		err = fmt.Errorf("it has format %d, and this program knows %d", all.Format, resultsFormat)
	}
	if err != nil {
		return all, fmt.Errorf("read %s: %w; move it, or choose another -out", path, err)
	}
	return all, nil
}

// publish adds results to those in dir, each in place of its scenario's last, and writes all three files.
func publish(dir string, fresh ...result) error {
	all, err := readResults(dir)
	if err != nil {
		return err
	}
	for _, r := range fresh {
		all.Results = append(slices.DeleteFunc(all.Results, func(old result) bool { return old.Scenario == r.Scenario }), r)
	}
	if len(all.Results) == 0 {
		return fmt.Errorf("%s holds no results; run a scenario first", dir)
	}
	known := scenarios(options{})
	rank := func(r result) int {
		return slices.IndexFunc(known, func(s scenario) bool { return s.name == r.Scenario })
	}
	slices.SortStableFunc(all.Results, func(x, y result) int { return rank(x) - rank(y) })
	text, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	var rows []row
	for _, r := range all.Results {
		rows = append(rows, r.Rows...)
	}
	var page strings.Builder
	writeTable(&page, rows)
	writeConditions(&page, all.Results)
	write := func(name, text string) error {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path+".new", []byte(text), 0o644); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	}
	return errors.Join(write("results.json", string(text)+"\n"), write("results.md", page.String()), write("ratios.svg", chart(rows)))
}

func writeTable(w io.Writer, rows []row) {
	fmt.Fprint(w, "| Work | Ours | Reference | Ratio | Target | Met? |\n|---|---|---|---|---|---|\n")
	var caveats string
	for _, r := range rows {
		figure := func(x *float64) string {
			if x == nil {
				return "not measured"
			}
			return number(*x) + " " + r.Unit
		}
		var reference, ratio, target, met string
		if r.Against != "" {
			reference = figure(r.Reference) + " (" + r.Against + ")"
		}
		if r.Ratio != nil {
			ratio = number(*r.Ratio)
		}
		if r.Target != nil {
			target = r.targetText()
		}
		if judged := r.judged(); judged != nil {
			met = map[bool]string{true: "yes", false: "no"}[r.Target.metBy(*judged)]
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s |\n", r.Work, figure(r.Ours), reference, ratio, target, met)
		for _, caveat := range r.Caveats {
			if line := "- " + caveat + "\n"; !strings.Contains(caveats, line) {
				caveats += line
			}
		}
	}
	if caveats != "" {
		fmt.Fprint(w, "\nTurns that fell short of their work:\n\n", caveats)
	}
}

// writeConditions names each setup once, with the scenarios that ran on it.
func writeConditions(w io.Writer, all []result) {
	var order []string
	names := map[string][]string{}
	for _, r := range all {
		s, o := r.Setup, r.Options
		text := fmt.Sprintf("%s. %s; %s; %s; %s; %s. `-rows %d -runs %d -seconds %d -transaction-rows %d`",
			s.Hardware, s.Tidemark, s.MySQL, s.Kafka, s.Search, s.Debezium, o.Rows, o.Runs, o.Seconds, o.TransactionRows)
		if o.FullVerify {
			text += " `-full-verify`"
		}
		if o.ConfigExtra != "" {
			text += fmt.Sprintf(" `-config-extra %q`", o.ConfigExtra)
		}
		if o.CeilingSettings != "" {
			text += fmt.Sprintf(" `-ceiling-settings %q`", o.CeilingSettings)
		}
		if names[text] == nil {
			order = append(order, text)
		}
		names[text] = append(names[text], "`"+r.Scenario+"`")
	}
	for _, text := range order {
		fmt.Fprintf(w, "\n%s: %s\n", strings.Join(names[text], ", "), text)
	}
}

// number gives three significant digits, or all the whole ones.
func number(x float64) string {
	if math.Abs(x) >= 99.95 {
		return count(int(math.Round(x)))
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

func count(n int) string {
	if -1000 < n && n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), max(n%1000, -n%1000))
}
