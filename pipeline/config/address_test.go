package config

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMySQLAddresses(t *testing.T) {
	for written, want := range map[string]string{
		"mysql://u:p@db:3307/shop":                            "tcp db:3307 u p shop",
		"mysql+pymysql://u:p@db/shop?charset=utf8mb4":         "tcp db:3306 u p shop",
		"mariadb://u:p%40x@[::1]/sh%20op":                     "tcp [::1]:3306 u p@x sh op",
		"mysql://u@corp:p#a/s?s@50%@db/shop":                  "tcp db:3306 u@corp p#a/s?s@50% shop",
		"u:p@db:3307/shop":                                    "tcp db:3307 u p shop",
		"u:p%40@tcp(db:3307)/shop?parseTime=true":             "tcp db:3307 u p%40 shop",
		"mysql://u:p@tcp(db)/shop":                            "tcp db:3306 u p shop",
		"u:p@unix(/run/mysqld.sock)/shop":                     "unix /run/mysqld.sock u p shop",
		"mysql://u:p@/shop?socket=/run/mysqld.sock":           "unix /run/mysqld.sock u p shop",
		"jdbc:mysql://db:3307/shop?user=u@corp&password=p@+x": "tcp db:3307 u@corp p@+x shop",
		"jdbc:mariadb://u:p@db/shop?useSSL=false":             "tcp db:3306 u p shop",
	} {
		c := mustParse(t, complete("mysql:\n  url: "+written))
		m := c.MySQL
		same(t, strings.Join([]string{m.Network, m.Address, m.Username, string(m.Password), m.Database}, " "), want)
		if m.TLS != nil || c.Notices != nil {
			t.Errorf("%s: TLS %v, notices %q", written, m.TLS != nil, c.Notices)
		}
	}
}

func TestIgnoredParametersAreNoticed(t *testing.T) {
	c := mustParse(t, complete("mysql:\n  url: u@tcp(db)/shop?parseTime=true&tsl=true"))
	same(t, c.Notices, []string{
		"the parameter tsl of mysql.url is ignored",
	})
}

func TestElasticsearchAddresses(t *testing.T) {
	for written, want := range map[string]string{
		"url: a:9201, b":                       "[http://a:9201 http://b:9200]  ",
		"url: HTTPS://a/search/":               "[https://a/search]  ",
		"url: a\n  tls: true":                  "[https://a:9200]  ",
		"url: http://u:p,q@a, http://u:p,q@b":  "[http://a http://b] u p,q",
		"url: [http://u@a]\n  password: p%40 ": "[http://a] u p%40",
	} {
		e := mustParse(t, complete("elasticsearch:\n  "+written)).Elasticsearch
		same(t, fmt.Sprint(e.URLs, " ", e.Username, " ", string(e.Password)), want)
	}
}

func TestAnyPasswordFromTheEnvironment(t *testing.T) {
	awkward := []string{
		"@", ":", "/", "?", "#", "&", "=", "%", "%40", "+", " ", "\n", `"`, "'", `\`, ",", "*", "é", "a", "${HOME}", "$$",
		"://", ",http://", "@/", ")/", "@tcp(x)/", "?password=", "{", "]",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		password := ""
		for range 1 + random.IntN(5) {
			password += awkward[random.IntN(len(awkward))]
		}
		t.Setenv("PW", password)
		for _, form := range []string{
			"mysql://u:${PW}@db/shop", "u:${PW}@db/shop", "u:${PW}@tcp(db)/shop?parseTime=true",
			"jdbc:mysql://db/shop?password=${PW}&user=u", "u@db/shop\n  password: ${PW}",
		} {
			c := mustParse(t, complete("mysql:\n  url: "+form+"\nelasticsearch:\n  url: https://e:${PW}@search"))
			m, e := c.MySQL, c.Elasticsearch
			got := []string{m.Username, string(m.Password), m.Address, m.Database, e.Username, string(e.Password), fmt.Sprint(e.URLs)}
			if want := []string{"u", password, "db:3306", "shop", "e", password, "[https://search]"}; fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%s\n got %q\nwant %q", form, got, want)
			}
		}
	}
}

func TestVariablesElsewhereInAURLAreSyntax(t *testing.T) {
	t.Setenv("URL", "mysql://u:p%40@db:1/shop")
	t.Setenv("LOGIN", "u:p%40")
	t.Setenv("HOST", "db:1")
	for _, form := range []string{"${URL}", "mysql://${LOGIN}@${HOST}/shop"} {
		m := mustParse(t, complete("mysql:\n  url: "+form)).MySQL
		same(t, m.Username+" "+string(m.Password)+" "+m.Address, "u p@ db:1")
	}
}

func TestMistakesShowNoSecret(t *testing.T) {
	t.Setenv("PW", "hunter2")
	for text, want := range map[string]string{
		"mysql:\n  url: mysql://u:hunter2@db:port/shop":        "cannot read its host",
		"mysql:\n  url: mysql://u:hunter2/shop":                "cannot read its host",
		"mysql:\n  url: mysql://u:hunter2@db:70000/shop":       "its port",
		"mysql:\n  url: mysql://u:hunter2@db":                  "names no database",
		"mysql:\n  url: mysql://:hunter2@db/shop":              "names no user",
		"mysql:\n  url: postgres://u:hunter2@db/shop":          "its scheme",
		"mysql:\n  url: u:hunter2@tcp(a,b)/shop":               "one host",
		"mysql:\n  url: u:hunter2@tcp(db)/%zz":                 "Go DSN",
		"mysql:\n  url: u:hunter2@tcp(db)/shop?tls=custom":     "configure mysql.tls",
		"mysql:\n  url: u:hunter2@db/shop?ssl-ca=ca.pem":       "configure mysql.tls",
		"mysql: mysql://u:hunter2@db/shop":                     "expected keys",
		"mysql: {url: u:hunter2@db/shop, password: hunter22}":  "another password",
		"mysql: {url: u@db/shop, password:hunter2}":            "space after each colon",
		"mysql: {url: u@db/shop, password: a,hunter2}":         "value with a comma",
		"mysql: {url: u@db/shop, pasword: hunter2}":            "did you mean password?",
		"mysql: {url: u@db/shop, password_file: hunter2}":      "no such file",
		"mysql:\n  url: u@db/shop\n  password: *hunter2":       "quote a value that starts with * (configuration line 3)",
		"mysql:\n  url: u@db/shop\n  password: &hunter2":       "as an anchor",
		"mysql:\n  url: u@db/shop\n  password: !hunter2":       "as a tag",
		"mysql:\n  url: u@db/shop\n  password: ${hunter2":      "a variable is written",
		"elasticsearch: {url: ftp://u:hunter2@s}":              "its scheme",
		"elasticsearch: {url: http://u:hunter2@s, tls: true}":  "would not use it",
		"elasticsearch: {url: s, password: hunter2}":           "needs a username",
		"elasticsearch: {url: u:p@s, api_key: hunter2}":        "not both",
		"elasticsearch: {url: [u:hunter2@a, other:hunter2@b]}": "different logins",
		"kafka: {brokers: u:hunter2@b}":                        "under kafka.sasl",
		"lanes: ${PW}":                                         `"${PW}" is not a whole number`,
	} {
		if message := refused(t, complete(text), want); strings.Contains(message, "hunter2") {
			t.Errorf("%q shows the secret: %s", text, message)
		}
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	c := mustParse(t, sample(t))
	asJSON, err := json.Marshal(c.MySQL.Password)
	if shown := fmt.Sprintf("%v %+v %#v %s", c, c, c, asJSON); err != nil || strings.Contains(shown, "hunter2") {
		t.Errorf("%v: %s", err, shown)
	}
	same(t, string(c.MySQL.Password), "hunter2")
}

func TestSecretsFromFiles(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "secret", "\ufeff p${X} \r\n")
	c, err := Load(writeFile(t, dir, "tidemark.yaml", complete(`
mysql: {url: u@db/shop, password_file: secret}
elasticsearch: {url: "https://s", api_key_file: secret}
kafka: {brokers: b, sasl: {username: u, password_file: secret}}
http: {token_file: secret}`)))
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range []Secret{c.MySQL.Password, c.Elasticsearch.APIKey, c.Kafka.SASL.Password, c.HTTP.Token} {
		same(t, string(secret), " p${X} ")
	}
	refused(t, complete("http: {token: a, token_file: b}"), "not both")
	// A token that is quietly empty would leave the endpoints open.
	refused(t, complete("http: {token_file: "+writeFile(t, dir, "blank", "\n")+"}"), "is empty")
	t.Setenv("TOKEN", "")
	refused(t, complete("http:\n  token: ${TOKEN}"), "is empty")
}
