package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// UntilCauses waits until status gives just these codes, in order.
func (r *Rig) UntilCauses(codes ...string) {
	r.Helper()
	r.Until(func() error {
		var status struct{ Causes []struct{ Code string } }
		printed := r.Tidemark("status", "--json").Stdout
		r.Must(json.Unmarshal([]byte(printed), &status))
		if !slices.EqualFunc(status.Causes, codes, func(c struct{ Code string }, code string) bool { return c.Code == code }) {
			return fmt.Errorf("want the causes %q in %s", codes, printed)
		}
		return nil
	})
}

func (r *Rig) Leader() product.Leader {
	r.Helper()
	status := r.UntilStatus(func(status product.Status) error {
		if status.Leader == nil || !status.Leader.Alive {
			return fmt.Errorf("no live leader: %+v", status.Leader)
		}
		return nil
	})
	return *status.Leader
}

const AnyPort = "http: {listen: '127.0.0.1:0'}\n"

// Site returns the address that the process serves HTTP on.
func (d *Daemon) Site() string {
	d.R.Helper()
	d.UntilLogged("serving HTTP", 1)
	return "http://" + regexp.MustCompile(`serving HTTP.*(127\.0\.0\.1:\d+)`).FindStringSubmatch(d.Log())[1]
}

// UntilAnswers polls a path until it gives that status and a match.
func (d *Daemon) UntilAnswers(path string, code int, pattern string) {
	d.R.Helper()
	client := search.Client{URL: d.Site()}
	d.R.Until(func() error {
		status, body, err := client.Do(d.R.Ctx, "GET", path, nil)
		if err == nil && (status != code || !regexp.MustCompile(pattern).Match(body)) {
			err = fmt.Errorf("GET %s: status %d, want %d and a match for %s in %s", path, status, code, pattern, body)
		}
		return err
	})
}

// UntilMetric polls until a series is from least to most. "name{text" is the
// first series of that name with the text in its labels.
func (d *Daemon) UntilMetric(series string, least, most float64) (value float64) {
	d.R.Helper()
	name, label, _ := strings.Cut(series, "{")
	client, line := search.Client{URL: d.Site()}, regexp.MustCompile(`(?m)^tidemark_`+name+`\{.*`+label+`.* (\S+)$`)
	d.R.Until(func() error {
		_, body, err := client.Do(d.R.Ctx, "GET", "/metrics", nil)
		d.R.Must(err)
		found := line.FindSubmatch(body)
		if found == nil {
			return fmt.Errorf("there is no metric %s", series)
		}
		if value, err = strconv.ParseFloat(string(found[1]), 64); err != nil || value < least || value > most {
			return fmt.Errorf("%s, want %v to %v", found[0], least, most)
		}
		return nil
	})
	return value
}

func (r *Rig) Status() product.Status {
	r.Helper()
	status, err := r.CLI.Status(r.Ctx)
	r.Must(err)
	return status
}

// UntilStatus polls `status --json` and returns the first that passes check.
func (r *Rig) UntilStatus(check func(product.Status) error) product.Status {
	r.Helper()
	var status product.Status
	r.Until(func() (err error) {
		if status, err = r.CLI.Status(r.Ctx); err != nil {
			return err
		}
		return check(status)
	})
	return status
}

// UntilWaitIsAsked returns once some process is waiting for the leader's barrier.
func (r *Rig) UntilWaitIsAsked() {
	r.Helper()
	r.Until(func() error {
		_, inbox, err := r.Engine.Do(r.Ctx, "GET", "/"+r.Pipeline()+"/_source/inbox", nil)
		if err == nil && !strings.Contains(string(inbox), "wait") {
			err = errors.New("no wait is in the inbox: " + string(inbox))
		}
		return err
	})
}
