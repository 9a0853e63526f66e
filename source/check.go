package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/shard"
)

// An outage longer than the binlog's retention costs a reconcile.
const ampleRetention = 24 * time.Hour

// unchecked is for a check that failed to run. If a mistake is why, trying again is no use.
func unchecked(subject string, err error) model.Finding {
	if mistake, ok := errors.AsType[*model.ConfigError](err); ok {
		return mistake.Finding()
	}
	return model.Finding{Severity: model.Unchecked, Subject: subject, Seen: err.Error(), Fix: "run the check again once MySQL is healthy", Retry: true}
}

// CheckOptions say what a check covers beside the connection and the definitions.
type CheckOptions struct {
	// Following is whether changes can be followed: the grants, the binlog and replication.
	Following bool
	// Sample builds some documents of each definition, for at most SampleLimit.
	Sample bool
}

// Check tests the connection and each definition. It also returns the fields of the definitions that fit the schema.
func (d *Database) Check(ctx context.Context, indexes map[string]model.Definition, options CheckOptions) ([]model.Finding, map[string][]model.Field) {
	opened, errs := openAll(ctx, d.endpoints)
	all := &servers{}
	for i, s := range opened {
		if s == nil {
			all.down = append(all.down, d.endpoints[i])
		} else {
			all.up = append(all.up, s)
		}
	}
	defer all.Close()
	aliases := slices.Sorted(maps.Keys(indexes))
	ofIndex, plans, fields := map[string][]model.Finding{}, map[string]*shard.Plan{}, map[string][]model.Field{}
	for _, alias := range aliases {
		if len(all.up) == 0 {
			ofIndex[alias] = d.checkText(alias, indexes[alias])
			continue
		}
		p, err := all.plan(ctx, alias, indexes[alias].ForNewIndex())
		if err != nil {
			ofIndex[alias], fields[alias] = misfitFindings(alias, err), nil
		} else {
			ofIndex[alias], plans[alias], fields[alias] = p.Findings(), p, p.Fields()
		}
	}
	// The servers come second, because their logs are judged for the tables that were just found.
	var findings []model.Finding
	for i, e := range d.endpoints {
		for _, f := range e.check(ctx, opened[i], errs[i], options.Following) {
			if e.name != "" {
				f.Subject += " (" + e.name + ")"
			}
			findings = append(findings, f)
		}
	}
	var samples map[string][]model.Finding
	if options.Sample {
		fewest := 1 // a check of the definitions alone is for fixtures, which are few
		if options.Following {
			fewest = tellingFailures
		}
		samples = all.sample(ctx, plans, fewest)
	}
	for _, alias := range aliases {
		findings = append(findings, model.Tolerate(slices.Concat(ofIndex[alias], samples[alias])...)...)
	}
	return findings, fields
}

func misfitFindings(alias string, err error) []model.Finding {
	if misfit, ok := errors.AsType[*plan.MisfitError](err); ok {
		return misfit.Findings
	}
	return []model.Finding{unchecked("indexes."+alias, err)}
}

// check is given what opening the endpoint returned.
func (e *endpoint) check(ctx context.Context, s *server, err error, following bool) []model.Finding {
	const subject = "mysql connection"
	if err != nil {
		found := e.connectionFinding(subject, err)
		if !following && !model.NeedsOperator(err) { // a server that is down says nothing of the definitions
			found.Severity, found.Retry = model.Unchecked, true
		}
		return model.Tolerate(found)
	}
	findings := []model.Finding{model.NewFinding(model.Passed, subject, fmt.Sprintf("%s answers; version %s", s.Server.Address, s.Server.Version), "")}
	switch {
	case !following:
		return findings
	case s.Polled:
		findings = append(findings, s.checkProcessGrant(ctx))
	default:
		findings = append(findings, s.checkBinlog(ctx, "; or set mysql.mode to poll")...)
	}
	return append(findings, s.checkReplica(ctx)...)
}

func (e *endpoint) connectionFinding(subject string, err error) model.Finding {
	if mistake, ok := errors.AsType[*model.ConfigError](err); ok {
		found := mistake.Finding()
		found.Subject, found.Seen = subject, mistake.Key+": "+found.Seen
		return found
	}
	fix := "check that the server is up, and the host and port in " + e.key() + "; if it wants TLS or a client certificate, set mysql.tls"
	return model.NewFinding(model.Problem, subject, err.Error(), fix)
}

// untrustedCertificate reports that the server's certificate failed verification. It
// also reads the text, because the driver can pass on a failed login's cause as text alone.
func untrustedCertificate(err error) bool {
	return model.IsError[*tls.CertificateVerificationError](err) || strings.Contains(err.Error(), "x509: ")
}

// grant returns the statement that gives the account privileges on an object.
func (s *server) grant(ctx context.Context, privileges, object string) (string, error) {
	row, err := s.Server.Row(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return "", err
	}
	at := strings.LastIndex(row[0], "@")
	return fmt.Sprintf("GRANT %s ON %s TO %s@%s", privileges, object, conn.Identifier(row[0][:max(at, 0)]), conn.Identifier(row[0][at+1:])), nil
}

func (s *server) checkProcessGrant(ctx context.Context) model.Finding {
	const subject = "mysql grants"
	grant, err := s.grant(ctx, "PROCESS", "*.*")
	if err != nil {
		return unchecked(subject, err)
	}
	switch _, seesWriters, err := scan.ReadClock(ctx, s.Server); {
	case err != nil:
		return unchecked(subject, err)
	case !seesWriters:
		return model.NewFinding(model.Warning, subject, "open transactions cannot be seen, so a commit later than scan.overlap waits for the next reconcile", grant)
	}
	return model.NewFinding(model.Passed, subject, "the user can see open transactions", "")
}

// checkBinlog ends with orPoll each fix that poll mode makes needless.
func (s *server) checkBinlog(ctx context.Context, orPoll string) []model.Finding {
	const subject = "mysql binlog"
	variables, err := s.Server.Variables(ctx, "log_bin", "binlog_format", "binlog_row_image", "gtid_mode", "binlog_order_commits")
	if err != nil {
		return []model.Finding{unchecked(subject, err)}
	}
	grant, err := s.grant(ctx, "REPLICATION SLAVE, REPLICATION CLIENT", "*.*")
	if err != nil {
		return []model.Finding{unchecked(subject, err)}
	}
	var findings []model.Finding
	log, err := binlog.OpenLog(ctx, s.Server)
	listable := err == nil
	if listable {
		err = log.TryReading(ctx)
	}
	switch {
	case conn.Denied(err):
		findings = append(findings, model.NewFinding(model.Problem, "mysql grants", fmt.Sprintf("user %q may not read the binlog", s.Server.User), grant+orPoll))
	case err == nil:
		findings = append(findings, model.NewFinding(model.Passed, "mysql grants", "the user can read the binlog", ""))
	case !errors.Is(err, binlog.ErrNoLog):
		findings = append(findings, unchecked("mysql grants", err))
	}
	if variables["log_bin"] != "ON" {
		return append(findings, model.NewFinding(model.Problem, subject, "the server's binary log is off", "start it with --log-bin"+orPoll))
	}
	findings = append(findings, s.judgeFormat(variables), s.checkRetention(ctx))
	if !listable {
		return findings
	}
	const logging = "mysql logging"
	err = log.Omission(ctx, s.Catalog.Databases())
	switch omission, omits := errors.AsType[*model.ConfigError](err); {
	case omits:
		found := omission.Finding()
		found.Subject = logging
		return append(findings, found)
	case err != nil:
		return append(findings, unchecked(logging, err))
	}
	return append(findings, model.NewFinding(model.Passed, logging, "no filter or replica setting keeps changes out of the binlog", ""))
}

// persist returns the statement that sets a variable.
func (s *server) persist(assignment string) string {
	if s.Server.MariaDB || s.Server.MySQL57 {
		return "SET GLOBAL " + assignment + ", and put that in the server's option file"
	}
	return "SET PERSIST " + assignment
}

func (s *server) judgeFormat(variables map[string]string) model.Finding {
	const subject = "mysql binlog"
	if format := variables["binlog_format"]; format != "ROW" {
		return model.NewFinding(model.Warning, subject, "binlog_format is "+format+", so each change that is logged as a statement costs a full reconcile",
			s.persist("binlog_format = 'ROW'"))
	}
	seen := "binlog_format is ROW, with " + variables["binlog_row_image"] + " images"
	if s.Server.Galera {
		seen += "; a move to another Galera node costs a reconcile"
	}
	if !s.Server.MariaDB && variables["gtid_mode"] != "ON" {
		if variables["binlog_order_commits"] == "OFF" {
			return model.NewFinding(model.Warning, subject, "binlog_order_commits and GTIDs are both off, so changes are confirmed only at moments when nothing commits",
				s.persist("binlog_order_commits = ON"))
		}
		seen += "; without GTIDs, a failover costs a reconcile"
	}
	return model.NewFinding(model.Passed, subject, seen, "")
}

func (s *server) checkRetention(ctx context.Context) model.Finding {
	const subject = "mysql retention"
	retention, err := binlog.ReadRetention(ctx, s.Server)
	keepAWeek := s.persist("binlog_expire_logs_seconds = 604800")
	if retention.RDS {
		keepAWeek = "CALL mysql.rds_set_configuration('binlog retention hours', 168)"
	} else if s.Server.MySQL57 {
		keepAWeek = s.persist("expire_logs_days = 7")
	}
	switch period := retention.Period; {
	case err != nil:
		return unchecked(subject, err)
	case retention.Hidden:
		grant, err := s.grant(ctx, "SELECT", "mysql.rds_configuration")
		if err != nil {
			return unchecked(subject, err)
		}
		return model.NewFinding(model.Warning, subject, "the user cannot see RDS's binlog retention hours; unless that is set, any outage may cost a full reconcile", grant)
	case period == 0 && retention.RDS:
		return model.NewFinding(model.Warning, subject, "RDS's binlog retention hours is not set, so any outage may cost a full reconcile", keepAWeek)
	case period == 0:
		return model.NewFinding(model.Passed, subject, "the server does not expire its binlog; a hosting service may", "")
	case period < ampleRetention:
		return model.NewFinding(model.Warning, subject, fmt.Sprintf("the binlog is kept for %s, and a longer outage costs a full reconcile", period), keepAWeek)
	default:
		return model.NewFinding(model.Passed, subject, fmt.Sprintf("the binlog is kept for %.3g days", period.Hours()/24), "")
	}
}
