package config

import "testing"

func TestTLSToMySQLIsPreferredUnlessTurnedOff(t *testing.T) {
	for keys, want := range map[string]bool{
		"url: u@db/a":                      true,
		"url: 'u@db/a?ssl-mode=PREFERRED'": true,
		"url: u@db/a, tls: '${NOT_SET:-}'": true,
		"url: u@db/a, tls: false":          false,
		"url: 'u@db/a?ssl-mode=DISABLED'":  false,
		"url: 'u@db/a?useSSL=false'":       false,
		"url: 'u@tcp(db)/a?tls=false'":     false,
		"url: 'u@unix(/s)/a'":              false,
	} {
		c := mustParse(t, complete("mysql: {"+keys+"}"))
		if m := c.MySQL; m.TLS != nil || (m.PreferredTLS() != nil) != want || c.Notices != nil {
			t.Errorf("%s: required %t, preferred %t, notices %q", keys, m.TLS != nil, m.PreferredTLS() != nil, c.Notices)
		}
	}
	servers := mustParse(t, complete("mysql: {servers: {a: {url: u@a/d, tls: false}, b: u@b/d}}")).Servers
	same(t, servers["a"].PreferredTLS(), nil)
	same(t, servers["b"].PreferredTLS().ServerName, "b")
}

func TestSecretsGoInClearOnlyIfToldTo(t *testing.T) {
	const oauth = "kafka: {brokers: b, sasl: {mechanism: OAUTHBEARER, client_id: i, client_secret: s, "
	for _, text := range []string{
		oauth + "token_url: 'http://issuer/t'}}",
		"elasticsearch: {url: 'u:p@search:9200'}",
		"elasticsearch: {url: [localhost, search], api_key: k}",
	} {
		refused(t, complete(text), "in clear")
	}
	for _, text := range []string{
		oauth + "token_url: 'http://issuer/t', allow_http: true}}",
		oauth + "token_url: 'http://127.0.0.1:81/t'}}",
		"elasticsearch: {url: 'http://search', api_key: k}",
		"elasticsearch: {url: search, api_key: k, tls: false}",
		"elasticsearch: {url: search, api_key: k, tls: true}",
		"elasticsearch: {url: localhost, api_key: k}",
	} {
		mustParse(t, complete(text))
	}
	same(t, mustParse(t, complete("kafka: {brokers: b}")).Kafka.AllowCleartext, false)
	same(t, mustParse(t, complete("kafka: {brokers: b, tls: false}")).Kafka.AllowCleartext, true)
}
