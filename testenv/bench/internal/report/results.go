// Package report holds the benchmark's results, and makes the documentation's tables and chart from them.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

const format = 2

// Results is a results file. It holds only what was measured.
type Results struct {
	// Runs are oldest first.
	Runs []Run `json:"runs"`
}

// Run is one invocation of the benchmark. A ratio never spans two.
type Run struct {
	Time    time.Time `json:"time"`
	Setup   Setup     `json:"setup"`
	Options Options   `json:"options"`
	// Turns are in the order in which they were taken.
	Turns []Turn `json:"turns"`
}

// Setup is what a run was measured on.
type Setup struct {
	Hardware string `json:"hardware"`
	Tidemark string `json:"tidemark"`
	MySQL    string `json:"mysql"`
	Kafka    string `json:"kafka"`
	Search   string `json:"search"`
	Debezium string `json:"debezium"`
}

// Options are the flags that bear on the figures.
type Options struct {
	Rows            int    `json:"rows"`
	LargeRows       int    `json:"large_rows"`
	Rounds          int    `json:"rounds"`
	LoadRounds      int    `json:"load_rounds,omitempty"`
	Seconds         int    `json:"seconds"`
	TransactionRows int    `json:"transaction_rows"`
	Seed            uint64 `json:"seed"`
	FullVerify      bool   `json:"full_verify,omitempty"`
	ConfigExtra     string `json:"config_extra,omitempty"`
	CeilingSettings string `json:"ceiling_settings,omitempty"`
}

// JoinedRows is how many products have variants and tags. Each costs about two flat ones.
func (o Options) JoinedRows() int { return o.Rows / 2 }

// HotRows is how many rows the hot backlog updates, a hundred times each.
func (o Options) HotRows() int { return o.Rows / 100 }

// TenthRows is the size of the table that the large one is compared with.
func (o Options) TenthRows() int { return o.LargeRows / 10 }

// Turn is one contender at one piece of work, once.
type Turn struct {
	Trial string `json:"trial"`
	// Rows are rows, updates or commits.
	Rows    int     `json:"rows"`
	Seconds float64 `json:"seconds"`
	// CPU, in seconds, and PeakRSS, in bytes, are of the contender's own process.
	CPU     float64 `json:"cpu,omitempty"`
	PeakRSS int64   `json:"peak_rss,omitempty"`
	// ServerCPU lacks the servers whose process was not found.
	ServerCPU map[string]float64 `json:"server_cpu"`
	// Queries counts the statements that MySQL got, from anyone.
	Queries int64   `json:"queries"`
	Probes  int     `json:"probes,omitempty"`
	P50     float64 `json:"p50_ms,omitempty"`
	P99     float64 `json:"p99_ms,omitempty"`
	// These three are of users' searches.
	Searches  int     `json:"searches,omitempty"`
	SearchP50 float64 `json:"search_p50_ms,omitempty"`
	SearchP99 float64 `json:"search_p99_ms,omitempty"`
	// These three are of a load that is followed by a restart.
	Connections    int     `json:"connections,omitempty"`
	RestartSeconds float64 `json:"restart_seconds,omitempty"`
	StateBytes     int     `json:"state_bytes,omitempty"`
	// These three are of an application's writes. Changed counts the documents that differ in MySQL
	// afterwards, and IndexWrites the puts and deletes that the index counted.
	Reconciles  int `json:"reconciles,omitempty"`
	Changed     int `json:"changed,omitempty"`
	IndexWrites int `json:"index_writes,omitempty"`
	// Texts counts those that the model embedded.
	Texts int `json:"texts,omitempty"`

	Detail string `json:"detail,omitempty"`
	// Caveat is how the turn fell short of the work that it is named for.
	Caveat string `json:"caveat,omitempty"`
}

// Rate is in rows a second.
func (t Turn) Rate() float64 { return float64(t.Rows) / t.Seconds }

func (r Run) turnsOf(trial string) (turns []Turn) {
	for _, t := range r.Turns {
		if t.Trial == trial {
			turns = append(turns, t)
		}
	}
	return turns
}

type file struct {
	Format int `json:"format"`
	Results
}

// Read reads a results file.
func Read(path string) (Results, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Results{}, err
	}
	var f file
	if err := json.Unmarshal(text, &f); err != nil {
		return Results{}, fmt.Errorf("read %s: %w", path, err)
	}
	if f.Format != format {
		return Results{}, fmt.Errorf("%s has format %d, and this program reads only %d; move the file away", path, f.Format, format)
	}
	return f.Results, nil
}

// Save replaces a results file in one step. Each turn has a line.
func (r Results) Save(path string) error {
	text, err := json.Marshal(file{format, r})
	if err != nil {
		return err
	}
	// A string cannot hold these, since its quotes are escaped.
	for _, start := range []string{`{"time":`, `"options":`, `{"trial":`} {
		text = bytes.ReplaceAll(text, []byte(start), []byte("\n"+start))
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
