package identity

import (
	"errors"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestVerdicts(t *testing.T) {
	was := model.DatabaseID{Address: "db:3306", Database: "shop", Server: "a/1", Host: "one:3306", Cluster: "galera"}
	at := func(address, database, server, host string, overlap model.Overlap) model.Identification {
		return model.Identification{
			DatabaseID: model.DatabaseID{Address: address, Database: database, Server: server, Host: host},
			HasUUID:    true, Holds: func(string) model.Overlap { return overlap },
		}
	}
	mariaDB := at("new:3306", "shop", "a/1", "two:3306", model.FullOverlap)
	mariaDB.HasUUID = false
	node := at("new:3306", "shop", "b/2", "two:3306", model.NoOverlap)
	node.Cluster = "galera"
	silent := func(address string) model.Identification {
		return model.Identification{DatabaseID: model.DatabaseID{Address: address, Database: "shop"}, Err: errors.New("no answer")}
	}
	for name, c := range map[string]struct {
		now     model.Identification
		reached string
		want    Verdict
	}{
		"a new address":                            {now: at("new:3306", "shop", "a/1", "one:3306", model.NoOverlap), want: Continues},
		"another database":                         {now: at("db:3306", "staging", "a/1", "one:3306", model.FullOverlap), want: Other},
		"a name in another case":                   {now: at("db:3306", "Shop", "a/1", "one:3306", model.FullOverlap), want: Other},
		"a replica":                                {now: at("new:3306", "shop", "b/2", "two:3306", model.FullOverlap), want: Continues},
		"a replica that is behind":                 {now: at("new:3306", "shop", "b/2", "two:3306", model.PartialOverlap), want: Behind},
		"an unrelated server":                      {now: at("new:3306", "shop", "b/2", "two:3306", model.NoOverlap), want: Other},
		"another server at the address":            {now: at("db:3306", "shop", "b/2", "two:3306", model.NoOverlap), want: Failover},
		"another at a standby's own address":       {now: at("new:3306", "shop", "b/2", "two:3306", model.NoOverlap), reached: "a/1", want: Failover},
		"the server's files on another host":       {now: at("new:3306", "shop", "a/1", "two:3306", model.NoOverlap), want: Failover},
		"another MariaDB with the same server_id":  {now: mariaDB, want: Other},
		"another node of the cluster":              {now: node, want: Continues},
		"no answer at the address":                 {now: silent("db:3306"), want: Down},
		"no answer at an address that is not ours": {now: silent("new:3306"), want: Unreachable},
	} {
		got := compare(model.Databases{Followed: []model.DatabaseID{was}}, model.Position{}, []model.Identification{c.now}, map[string]string{"": c.reached})
		if got.Worst.Verdict != c.want {
			t.Errorf("%s: verdict %d, want %d", name, got.Worst.Verdict, c.want)
		}
	}
}

func TestURLAndServersArePairedByWhatTheyReach(t *testing.T) {
	id := func(name, server string) model.DatabaseID {
		return model.DatabaseID{Name: name, Address: server + ":3306", Database: "shop", Server: server, Host: server}
	}
	one := model.Databases{Followed: []model.DatabaseID{id("", "b")}}
	c := compare(one, model.Position{}, []model.Identification{{DatabaseID: id("eu", "a")}, {DatabaseID: id("us", "b")}}, nil)
	if err := c.Refusal(); err != nil || len(c.Next.Followed) != 2 {
		t.Fatalf("from url to servers: %v, %+v", err, c.Next)
	}
	c = compare(c.Next, model.Position{}, []model.Identification{{DatabaseID: id("", "b")}}, nil)
	if c.Worst.Verdict != Continues || len(c.Missing) != 1 || c.Missing[0].Name != "eu" {
		t.Errorf("from servers to url: %+v", c)
	}
}
