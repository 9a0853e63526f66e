package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

// settleTime is how long a new topic, leader or coordinator may take to be
// ready before that is worth a warning.
const settleTime = 3 * time.Second

var errNoAnswer = errors.New("the broker's answer leaves out a partition")

// tokenFixes say what to do when a broker refuses a login that has no password.
var tokenFixes = map[string]string{
	"AWS_MSK_IAM": "check the region and this machine's clock, and allow the AWS identity kafka-cluster:Connect",
	"OAUTHBEARER": "check scope and extensions, and that the broker trusts the token's issuer and audience",
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func unknownPartition(err error) bool {
	return isAny(err, kafkago.UnknownTopicOrPartition, protocol.ErrNoTopic, protocol.ErrNoPartition)
}

func settling(err error) bool {
	return unknownPartition(err) || isAny(err, protocol.ErrNoLeader, kafkago.LeaderNotAvailable, kafkago.NotLeaderForPartition,
		kafkago.OffsetNotAvailable, kafkago.GroupLoadInProgress, kafkago.GroupCoordinatorNotAvailable,
		kafkago.NotCoordinatorForGroup, kafkago.RebalanceInProgress)
}

// explain turns a refusal that waiting will not cure into a ConfigError.
func (t *Transport) explain(err error) error {
	o := t.options
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kafkago.TopicAuthorizationFailed):
		return model.Misconfigured("kafka", "access to topic %s is denied; capture needs Read and Write on it, and Create if it is missing; a sink needs Read", o.Topic)
	case errors.Is(err, kafkago.GroupAuthorizationFailed):
		return model.Misconfigured("kafka", "access to group %s is denied; capture needs Describe on it, and a sink needs Read", o.Group)
	case errors.Is(err, kafkago.InvalidSessionTimeout):
		return model.Misconfigured("kafka.session_timeout", "the broker refuses %s; keep between its group.min.session.timeout.ms and group.max.session.timeout.ms", o.SessionTimeout)
	case errors.Is(err, kafkago.InconsistentGroupProtocol):
		return model.Misconfigured("kafka.group", "another program uses group %s; choose another name", o.Group)
	case isAny(err, kafkago.UnsupportedCompressionType, kafkago.UnsupportedForMessageFormat) && o.Compression != "none":
		// The second is how Azure Event Hubs refuses a codec.
		return model.Mistake("kafka.compression", "the broker refuses records compressed with %s (%v)", o.Compression, err).Fix("set it to none, or to a codec that the broker has")
	case errors.Is(err, kafkago.InvalidRecord):
		return model.Misconfigured("kafka.topic", "topic %s refuses Tidemark's records (%v); it needs cleanup.policy=delete and no schema validation", o.Topic, err)
	case o.Login.HasSASL() && errors.Is(err, kafkago.SASLAuthenticationFailed):
		return &model.LoginError{Key: "kafka.sasl", AcceptedBefore: t.admitted.Load(), Fix: tokenFixes[o.Login.SASL.Name()],
			Err: fmt.Errorf("the broker refuses the %s login, or hung up during it (%w)", o.Login.SASL.Name(), err)}
	case t.admitted.Load() && errors.Is(err, kafkago.SASLAuthenticationFailed):
		// kafka-go also reports a connection cut in mid-login as a failed login.
		return model.Rotated("kafka.sasl", fmt.Errorf("the broker refuses the login of %q, or hung up during it (%w)", o.SASL.Username, err))
	case t.admitted.Load():
		return err
	case errors.Is(err, kafkago.SASLAuthenticationFailed):
		return model.Misconfigured("kafka.sasl", "the broker refuses the login of %q; check the username, password and mechanism; if the password was rotated, give the new one", o.SASL.Username)
	case isAny(err, kafkago.UnsupportedSASLMechanism, kafkago.IllegalSASLState):
		return model.Misconfigured("kafka.sasl.mechanism", "this listener does not offer %s; see the broker's listeners and sasl.enabled.mechanisms", o.SASL.Mechanism)
	case model.IsError[*tls.CertificateVerificationError](err):
		return model.Misconfigured("kafka.tls", "the broker's certificate is not trusted (%v); give its CA, and use a host name that it lists", err)
	case model.RefusesCertificate(err):
		return model.Misconfigured("kafka.tls", "the broker wants a client certificate that it trusts (%v); give one in kafka.tls.cert_file and key_file", err)
	}
	return err
}

// retry is retry.Do, but quick and quiet while the cluster is settling.
func (t *Transport) retry(ctx context.Context, what string, attempt func() error) error {
	began := time.Now()
	return retry.Do(ctx, t.options.Log, what, func() error {
		for {
			err := attempt()
			if !settling(err) || time.Since(began) > settleTime {
				return t.explain(err)
			}
			if err := async.Sleep(ctx, 25*time.Millisecond); err != nil {
				return err
			}
		}
	})
}
