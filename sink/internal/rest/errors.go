package rest

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// The engine's error types that change what we do.
const (
	IndexNotFound   = "index_not_found_exception"
	IndexExists     = "resource_already_exists_exception"
	VersionConflict = "version_conflict_engine_exception"
)

// MaxReasonBytes bounds a text from the engine that is stored or printed.
const MaxReasonBytes = 2000

var ErrUnacknowledged = errors.New("the cluster did not confirm the change")

// Cause is the engine's account of an error, for a request or one item of it.
type Cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	CausedBy *Cause `json:"caused_by"`
	Header   struct {
		Processor json.RawMessage `json:"processor_type"`
	} `json:"header"`
}

func (c *Cause) HasType(errorType string) bool { return c != nil && c.Type == errorType }

// String gives the chain of causes, without those that only repeat another.
func (c *Cause) String() string {
	text := ""
	for ; c != nil; c = c.CausedBy {
		switch {
		case text == "":
			text = c.Type + ": " + c.Reason
		case !strings.Contains(text, c.Reason):
			text += "; caused by " + c.Type + ": " + c.Reason
		}
	}
	return text
}

// BlamesRequest reports whether an error is the fault of what was sent. The
// engine also answers 400 to some states of the cluster that pass.
func (c *Cause) BlamesRequest(status int) bool {
	if c == nil || status != http.StatusBadRequest {
		return false
	}
	for ; c != nil; c = c.CausedBy {
		switch c.Type {
		case "index_closed_exception", "cluster_block_exception", "circuit_breaking_exception",
			"snapshot_in_progress_exception", "task_cancelled_exception", "security_exception", IndexNotFound:
			return false
		}
		if strings.Contains(c.Reason, "this action would add [") { // the cluster's limit on shards
			return false
		}
	}
	return true
}

// FromProcessor reports whether an ingest processor failed on the document, which
// the engine calls its own error. One that is only busy has another status.
func (c *Cause) FromProcessor(status int) bool {
	for ; c != nil && status == http.StatusInternalServerError; c = c.CausedBy {
		if c.Header.Processor != nil || strings.HasSuffix(c.Type, "_processor_exception") {
			return true
		}
	}
	return false
}

// StatusError is an answer other than 2xx.
type StatusError struct {
	Status int
	// Cause is nil when the answer is not an engine's error, as from a proxy.
	Cause *Cause
	Body  []byte
	// Text is safe to print.
	Text string
}

func (c *Client) newStatusError(status int, body []byte) *StatusError {
	e := &StatusError{Status: status, Body: body}
	text := strings.Join(strings.Fields(c.connections.redact(string(body))), " ")
	var reply struct{ Error *Cause }
	if json.Unmarshal(body, &reply) == nil && reply.Error != nil && reply.Error.Type != "" {
		e.Cause, text = reply.Error, c.connections.redact(reply.Error.String())
	}
	e.Text = Shorten(text, MaxReasonBytes)
	return e
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the cluster answered %d %s: %s", e.Status, http.StatusText(e.Status), e.Text), ": ")
}

// Answered reports whether the request can no longer take effect. A proxy's
// server error says nothing of what it has passed on.
func (e *StatusError) Answered() bool {
	return e.Cause != nil || e.Status < http.StatusInternalServerError
}

// unanswered explains a request that got no answer.
func (c *Client) unanswered(err error) error {
	refused := &model.LoginError{Key: "elasticsearch.tls", AcceptedBefore: c.admitted.Load()}
	switch {
	case model.IsError[*model.LoginError](err): // nothing was sent
		return err
	case model.RefusesCertificate(err):
		refused.Err = fmt.Errorf("%s wants a client certificate that it trusts (%w)", c.Address(), err)
		refused.Fix = "give one in elasticsearch.tls.cert_file and key_file"
	case model.IsError[*tls.CertificateVerificationError](err):
		refused.Err = fmt.Errorf("the certificate of %s is not trusted (%w)", c.Address(), err)
		refused.Fix = "give the CA that signed it as elasticsearch.tls.ca_file, and use a host name that the certificate lists"
	default:
		return fmt.Errorf("no answer from %s: %w", c.Address(), err)
	}
	return refused
}

// refusedLogin returns nil for an answer that is not a refusal of the login.
func (c *Client) refusedLogin(status int, body []byte) error {
	if status != http.StatusUnauthorized && status != http.StatusForbidden {
		return nil
	}
	err := c.newStatusError(status, body)
	// AWS refuses a signature or an identity with a 403 of its own, before the engine sees the request.
	if c.connections.options.Login.Signs() && err.Cause == nil {
		return &model.LoginError{Key: "elasticsearch.aws", Err: err, AcceptedBefore: c.admitted.Load(),
			Fix: "check the region and this machine's clock, and allow the AWS identity es:ESHttp* on the domain"}
	} else if status == http.StatusForbidden {
		return nil
	}
	if c.admitted.Load() {
		return model.Rotated("elasticsearch", err)
	}
	return &model.LoginError{Key: "elasticsearch", Err: err, Fix: "give a valid username and password, or an API key, under elasticsearch; if it was rotated, give the new one"}
}

func HasStatus(err error, status int) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Status == status
}

// HasCause reports whether err is an answer with that error type of the engine.
func HasCause(err error, errorType string) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Cause.HasType(errorType)
}

// Refusal returns err if the engine will never accept the request, or else nil.
func Refusal(err error) *StatusError {
	if e, ok := errors.AsType[*StatusError](err); ok && e.Cause.BlamesRequest(e.Status) {
		return e
	}
	return nil
}

// Wrap puts the operation before err, and returns nil for nil.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// ShardReport says how many shards took part in an answer.
type ShardReport struct {
	Total, Successful, Failed int
	Failures                  []struct{ Reason *Cause }
}

// Complete fails unless every shard answered.
func (r ShardReport) Complete() error {
	if r.Total > 0 && r.Successful == r.Total && r.Failed == 0 {
		return nil
	}
	return r.Shortfall()
}

func (r ShardReport) Shortfall() error {
	text := fmt.Sprintf("only %d of %s answered", r.Successful, plural.Of(r.Total, "shard"))
	if len(r.Failures) > 0 {
		text += ": " + r.Failures[0].Reason.String()
	}
	return errors.New(text)
}

// Declined reports an answer that blames a block, a privilege or the request.
func Declined(err error) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Status < http.StatusInternalServerError
}
