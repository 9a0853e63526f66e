package tidemark

import (
	"log/slog"
	"strings"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/login/awsiam"
	"github.com/tidemark/tidemark/internal/login/oauth"
	"github.com/tidemark/tidemark/pipeline/config"
)

// mysqlLogin takes the key under which the configuration gives the server.
func mysqlLogin(key string, m config.MySQL, log *slog.Logger) (*login.Login, error) {
	l := login.New(m.Files, log)
	if m.AWS != nil {
		identity, err := awsiam.New(key, m.AWS.Region, m.Address)
		if err != nil {
			return nil, err
		}
		l.Token = identity.RDS(m.Address, m.Username)
	}
	return l, nil
}

func clusterLogin(e config.Elasticsearch, log *slog.Logger) (*login.Login, error) {
	l := login.New(e.Files, log)
	if e.AWS != nil {
		identity, err := awsiam.New("elasticsearch", e.AWS.Region, strings.Join(e.URLs, "/"))
		if err != nil {
			return nil, err
		}
		l.Sign = identity.SigV4(e.AWS.Service)
	}
	return l, nil
}

func kafkaLogin(k *config.Kafka, log *slog.Logger) (*login.Login, error) {
	l := login.New(k.Files, log)
	switch o := k.OAuth; {
	case k.AWS != nil:
		identity, err := awsiam.New("kafka", k.AWS.Region, strings.Join(k.Brokers, "/"))
		if err != nil {
			return nil, err
		}
		l.SASL = identity.MSK()
	case o != nil:
		l.SASL = &oauth.Mechanism{
			TokenURL: o.TokenURL, ClientID: o.ClientID, Scopes: o.Scopes, Extensions: o.Extensions,
			ClientSecret: func() string { return l.Secret(string(o.ClientSecret)) },
		}
	}
	return l, nil
}
