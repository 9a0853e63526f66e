//go:build bench && linux

// Command bench measures Tidemark beside two references on the same servers: ready-made
// requests to _bulk, and Debezium. README.md in this folder says how each figure is taken.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// options are stored with each result.
type options struct {
	Rows            int    `json:"rows"`
	Runs            int    `json:"runs"`
	Seconds         int    `json:"seconds"`
	HotRows         int    `json:"hot_rows"`
	ScaleRows       int    `json:"scale_rows"`
	TransactionRows int    `json:"transaction_rows"`
	Seed            uint64 `json:"seed"`
	FullVerify      bool   `json:"full_verify"`
	ConfigExtra     string `json:"config_extra,omitempty"`
	CeilingSettings string `json:"ceiling_settings,omitempty"`

	out, other  string
	keep        bool
	turnTimeout time.Duration
}

func main() {
	var o options
	names := flag.String("scenarios", "all", "names with commas between them; see -list")
	list := flag.Bool("list", false, "list the scenarios and their trials")
	reportOnly := flag.Bool("report", false, "measure nothing; write the table and chart again from results.json")
	flag.IntVar(&o.Rows, "rows", 1_000_000, "rows in the table, and updates in a backlog")
	flag.IntVar(&o.Runs, "runs", 3, "turns of each trial; the median is reported")
	flag.IntVar(&o.Seconds, "seconds", 10, "length of a turn with a live writer")
	flag.IntVar(&o.HotRows, "hot-rows", 10_000, "rows that the hot backlog updates, up to a fifth of -rows")
	flag.IntVar(&o.ScaleRows, "scale-rows", 0, "rows in the large table of the scale scenario (default 10 times -rows)")
	flag.IntVar(&o.TransactionRows, "transaction-rows", 100, "updates in each transaction of a backlog")
	flag.Uint64Var(&o.Seed, "seed", 1, "fixes the data and the samples")
	flag.BoolVar(&o.FullVerify, "full-verify", false, "compare every document with MySQL after a turn, not a sample")
	flag.StringVar(&o.ConfigExtra, "config-extra", "", "`YAML` to lay over Tidemark's configuration, such as '{lanes: 8}'")
	flag.StringVar(&o.CeilingSettings, "ceiling-settings", "", "`JSON` to lay over the ceiling's flat index settings")
	flag.StringVar(&o.out, "out", "bin/bench", "`folder` for results.json, results.md, ratios.svg and logs")
	flag.StringVar(&o.other, "other", "", "the absolute path of another `build`, which adds the scenario other")
	flag.BoolVar(&o.keep, "keep", false, "leave the tables on a MySQL that the environment names, and use those left before")
	flag.DurationVar(&o.turnTimeout, "turn-timeout", 30*time.Minute, "how long one turn may take, with its set-up")
	flag.Parse()

	usageErr := o.complete()
	chosen, err := choose(o, *names)
	if flag.NArg() > 0 {
		err = errors.Join(err, fmt.Errorf("unexpected argument %q; name scenarios with -scenarios", flag.Arg(0)))
	}
	if err := errors.Join(usageErr, err); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	switch {
	case *list:
		for _, s := range chosen {
			fmt.Printf("%-18s %v\n", s.name, s.trials())
		}
	case *reportOnly:
		err = publish(o.out)
	default:
		err = run(o, chosen)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o *options) complete() error {
	if o.ScaleRows == 0 {
		o.ScaleRows = 10 * o.Rows
	}
	o.HotRows = min(o.HotRows, o.Rows/5)
	if o.Rows < 1000 || min(o.Runs, o.Seconds, o.HotRows, o.ScaleRows, o.TransactionRows) < 1 {
		return errors.New("-rows must be at least 1000, and every other number at least 1")
	}
	_, configErr := o.extraConfig()
	_, settingsErr := o.ceilingSettings()
	return errors.Join(configErr, settingsErr)
}

func run(o options, chosen []scenario) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A results file that cannot be added to should not be found out after the measuring.
	if _, err := readResults(o.out); err != nil {
		return err
	}
	b := &bench{options: o}
	defer func() { err = errors.Join(err, b.close(ctx)) }()
	if err := b.open(ctx); err != nil {
		return err
	}
	return b.contest(ctx, chosen)
}

var began = time.Now()

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "[%4.0fs] %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
}
