// Command embed shows Tidemark inside a Go program. It reads tidemark.yaml from
// the working directory, syncs once and prints the status. From this folder:
//
//	MYSQL_PASSWORD=... go run .
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/pipeline/config"
)

func main() {
	if err := syncOnce(); err != nil {
		log.Fatal(err)
	}
}

func syncOnce() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	c, err := config.Load("tidemark.yaml")
	if err != nil {
		return err
	}
	p, err := tidemark.New(c, nil)
	if err != nil {
		return err
	}
	defer p.Close()

	// Run would go on following changes until ctx ends.
	if err := p.RunOnce(ctx, tidemark.RunOptions{}); err != nil {
		return err
	}
	status, err := p.Node().Status(ctx)
	if err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(status)
}
