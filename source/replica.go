package source

import (
	"cmp"
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/replica"
)

// checkReplica finds nothing on a primary.
func (s *server) checkReplica(ctx context.Context) []model.Finding {
	const subject = "mysql replica"
	membership, err := s.replica.Membership(ctx)
	if err != nil {
		return []model.Finding{unchecked(subject, err)}
	}
	channels, err := replica.Channels(ctx, s.Server)
	if conn.Denied(err) && membership.Stopped() == "" {
		return s.checkHiddenReplica(ctx, subject)
	}
	channels = append(membership, channels...)
	switch {
	case err != nil && !conn.Denied(err):
		return []model.Finding{unchecked(subject, err)}
	case len(channels) == 0:
		return nil
	case channels.Stopped() != "":
		return []model.Finding{model.NewFinding(model.Warning, subject, channels.Stopped(), "until then, `wait` and `run --once` fail")}
	}
	return []model.Finding{model.NewFinding(model.Passed, subject, cmp.Or(channels.Trouble(), "the server is a replica, and is replicating"), "")}
}

// checkHiddenReplica goes by the signs of a replica that any user can see.
func (s *server) checkHiddenReplica(ctx context.Context, subject string) []model.Finding {
	variables, err := s.Server.Variables(ctx, "read_only", "gtid_slave_pos")
	if err != nil {
		return []model.Finding{unchecked(subject, err)}
	}
	if variables["read_only"] == "OFF" && variables["gtid_slave_pos"] == "" {
		return nil
	}
	grant, err := s.grant(ctx, replica.Privilege(s.Server), "*.*")
	if err != nil {
		return []model.Finding{unchecked(subject, err)}
	}
	return []model.Finding{model.NewFinding(model.Warning, subject,
		"the server may be a replica, and the user cannot see whether it is stopped or behind, so neither the lag nor `wait` covers that", grant)}
}
