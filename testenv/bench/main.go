//go:build bench && linux

// Command bench measures Tidemark beside two references on the same servers: ready-made
// requests to _bulk, and Debezium. README.md in this folder says how each figure is taken.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
)

type options struct {
	report.Options
	out, other, profile    string
	bufferPool             int
	keep                   bool
	turnTimeout, steadyFor time.Duration
}

func main() {
	var o options
	names := flag.String("scenarios", "", "scenarios or single trials, with commas between them; see -list")
	list := flag.Bool("list", false, "list the scenarios and their trials")
	publish := flag.String("publish", "", "measure nothing; write the documentation's figures from this results `file`")
	flag.IntVar(&o.Rows, "rows", 200_000, "rows in the flat table, and updates in a backlog; the joined tables have half as many products")
	flag.IntVar(&o.LargeRows, "large-rows", 0, "rows in the table of the scenarios snapshot, memory, scale, site, shop and large, and changes in the scenario reader (default 5 times -rows)")
	flag.IntVar(&o.Rounds, "runs", 0, "turns of each trial; the median is reported (default 3)")
	flag.IntVar(&o.LoadRounds, "load-runs", 0, "turns of each trial of the scenarios load and pinned (default -runs if that is given, or else 12)")
	flag.IntVar(&o.Seconds, "seconds", 10, "length of a turn with a live writer")
	flag.IntVar(&o.TransactionRows, "transaction-rows", 100, "updates in each transaction of a backlog")
	flag.Uint64Var(&o.Seed, "seed", 1, "fixes the data and the samples")
	flag.BoolVar(&o.FullVerify, "full-verify", false, "compare every document with MySQL after a turn, not a sample")
	flag.StringVar(&o.ConfigExtra, "config-extra", "", "`YAML` to lay over Tidemark's configuration, such as '{lanes: 8}'")
	flag.StringVar(&o.CeilingSettings, "ceiling-settings", "", "`JSON` to lay over the ceiling's flat index settings")
	flag.IntVar(&o.bufferPool, "buffer-pool", 0, "`MiB` to set MySQL's buffer pool to (default 2048, but a MySQL that the environment names is left alone)")
	flag.StringVar(&o.out, "out", "bin/bench", "`folder` for results.json and logs")
	flag.StringVar(&o.other, "other", "", "the absolute path of another `build`, for the scenario other")
	flag.StringVar(&o.profile, "profile", "", "save no results; take one turn of each of Tidemark's trials, and merge their CPU profiles into this `file`")
	flag.BoolVar(&o.keep, "keep", false, "leave the tables on a MySQL that the environment names, and use those left before")
	flag.DurationVar(&o.steadyFor, "steady", time.Hour, "length of the steady writes of the scenario large, at each size")
	flag.DurationVar(&o.turnTimeout, "turn-timeout", 0, "how long one turn may take, with its set-up (default 5m, or with the scenarios large or reader, 2h more than -steady)")
	flag.Parse()

	usageErr := o.complete()
	trials, err := o.choose(*names)
	o.turnTimeout = cmp.Or(o.turnTimeout, o.timeoutFor(trials))
	if flag.NArg() > 0 {
		err = errors.Join(err, fmt.Errorf("unexpected argument %q; name scenarios with -scenarios", flag.Arg(0)))
	}
	if err := errors.Join(usageErr, err); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	switch {
	case *list:
		for _, s := range report.Scenarios(o.Options) {
			fmt.Printf("%-19s %-8s %s\n", s.Name, map[bool]string{true: "by name"}[s.ByName], strings.Join(s.Trials(), " "))
		}
	case *publish != "":
		var results report.Results
		if results, err = report.Read(*publish); err == nil {
			err = results.Publish(".")
		}
	default:
		err = run(o, trials)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o *options) complete() error {
	o.LargeRows = cmp.Or(o.LargeRows, 5*o.Rows)
	o.Rounds, o.LoadRounds = cmp.Or(o.Rounds, 3), cmp.Or(o.LoadRounds, o.Rounds, 12)
	if o.profile != "" {
		o.Rounds, o.LoadRounds = 1, 1
	}
	if min(o.Rows, o.LargeRows) < 1000 || min(o.Rounds, o.LoadRounds, o.Seconds, o.TransactionRows) < 1 {
		return errors.New("-rows and -large-rows must be at least 1000, and every other number at least 1")
	}
	if o.steadyFor < time.Second {
		return errors.New("-steady must be at least 1s")
	}
	_, configErr := o.extraConfig()
	_, settingsErr := o.ceilingSettings()
	return errors.Join(configErr, settingsErr)
}

func (o options) timeoutFor(trials map[string]int) time.Duration {
	for trial := range trials {
		if strings.HasPrefix(trial, "large-") || strings.HasPrefix(trial, "reader/") {
			return 2*time.Hour + o.steadyFor
		}
	}
	return 5 * time.Minute
}

// choose returns the trials that the names stand for, each with its number of rounds. No names stand for a plain run.
func (o options) choose(names string) (rounds map[string]int, err error) {
	rounds = map[string]int{}
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		known := false
		for _, s := range report.Scenarios(o.Options) {
			for _, trial := range s.Trials() {
				switch {
				case name == s.Name || slices.Contains(s.Groups, name) || names == "" && !s.ByName:
					known, rounds[trial] = true, max(rounds[trial], s.Rounds(o.Options))
				case name == trial:
					known, rounds[trial] = true, max(rounds[trial], o.Rounds)
				}
			}
		}
		if !known {
			return nil, fmt.Errorf("there is no scenario or trial %q; see -list", name)
		}
	}
	for trial := range rounds {
		switch contender := path.Base(trial); {
		case o.profile != "" && slices.Contains([]string{"ceiling", "debezium", "alone", "other", "tenth"}, contender):
			delete(rounds, trial)
		case contender == "other" && o.other == "":
			return nil, errors.New("name the other build with -other")
		}
	}
	return rounds, nil
}

func run(o options, trials map[string]int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A results file that cannot be added to should not be found out after the measuring.
	file := filepath.Join(o.out, "results.json")
	earlier, err := report.Read(file)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	b := &bench{options: o}
	defer func() { err = errors.Join(err, b.close(ctx)) }()
	if err := b.open(ctx); err != nil {
		return err
	}
	if o.profile != "" {
		return errors.Join(b.contest(ctx, trials, func(sample) error { return nil }), b.mergeProfiles(ctx))
	}
	this := report.Run{Time: time.Now().UTC().Truncate(time.Second), Setup: b.setup, Options: o.Options}
	err = b.contest(ctx, trials, func(s sample) error {
		this.Turns = append(this.Turns, s)
		return report.Results{Runs: append(slices.Clip(earlier.Runs), this)}.Save(file)
	})
	fmt.Printf("\n%s", report.Results{Runs: []report.Run{this}}.Tables())
	return err
}

var began = time.Now()

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "[%4.0fs] %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
}
