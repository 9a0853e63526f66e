// Package simulation runs whole pipelines against fake servers on a fake clock.
// It has only tests.
//
//	go test ./pipeline/internal/simulation                          # the default seeds
//	go test ./pipeline/internal/simulation -seeds 5000              # more
//	go test ./pipeline/internal/simulation -seed 17 -count 20       # one, with its log
//
// A run has one index or two, of which the second may be routed, and one MySQL server or two, each with
// one shard. With two servers, Kafka and a second process, that is a delegate. No id moves between shards,
// no shard is dropped, and the indexes have no mappings: only the end-to-end tests cover those.
//
// A seed fixes the settings, the writes and the faults. It does not fix Go's
// scheduler, so a failure may need several runs of its seed to show again.
package simulation
