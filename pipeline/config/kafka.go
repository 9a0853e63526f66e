package config

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func (c *Config) readKafka(s *section) {
	defer s.close()
	c.Tuning.MaxJobBacklog = s.get("max_job_backlog").integer(10_000, 1, noLimit)
	if !s.given() {
		return
	}
	brokers, topic := s.get("brokers"), s.get("topic")
	k := &Kafka{
		Topic:             topic.textOr("tidemark-" + c.Name),
		Group:             s.get("group").textOr("tidemark-" + c.Name),
		Partitions:        s.get("partitions").integer(4, 1, 1024),
		ReplicationFactor: s.get("replication_factor").integer(0, 0, 32),
		SessionTimeout:    s.get("session_timeout").duration(6*time.Second, time.Second, 5*time.Minute),
		Compression:       s.get("compression").choice("snappy", "none", "gzip", "lz4", "zstd"),
	}
	interval := s.get("commit_interval")
	k.CommitInterval = interval.duration(0, 0, time.Minute)
	if k.CommitInterval > k.SessionTimeout/3 {
		interval.fail("%s is over a third of session_timeout, and a sink commits to prove that it is alive; lower it, or raise that", interval.written)
	}
	k.readLogin(s)
	if topic.text() != "" && (!topicName.MatchString(k.Topic) || k.Topic == "." || k.Topic == "..") {
		topic.fail("%q cannot name a topic; use up to 249 of A-Z a-z 0-9 . _ -", topic.written)
	}
	names := brokers.names()
	if len(names) == 0 {
		brokers.fail("missing: give at least one host:port, or leave kafka out to run without it")
	} else if len(names) > maxAddresses {
		brokers.fail("there are %d; give up to %d, from which the others are learned", len(names), maxAddresses)
	}
	for _, name := range names {
		address, err := k.parseBroker(name)
		if err != nil {
			brokers.fail("%v; write each broker like host:9092", err)
		}
		k.Brokers = append(k.Brokers, address)
	}
	c.Kafka = k
}

// parseBroker accepts a listener as Kafka's own files write it: SASL_SSL://host:9093.
func (k *Kafka) parseBroker(text string) (string, error) {
	u, err := parseURL(text)
	switch {
	case err != nil:
		return "", err
	case u.User != nil:
		return "", errors.New("a login belongs under kafka.sasl")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "":
		return "", errors.New("a broker has no path")
	case strings.HasSuffix(u.Scheme, "ssl") && k.TLS == nil:
		return "", errors.New("the scheme asks for TLS, so set kafka.tls")
	case strings.HasPrefix(u.Scheme, "sasl") && k.SASL.Mechanism == "":
		return "", errors.New("the scheme asks for SASL, so set kafka.sasl")
	}
	return hostPort(u, "9092")
}
