package awsiam

import "testing"

func TestRegionOf(t *testing.T) {
	for address, want := range map[string]string{
		"shop.cluster-abc123.eu-west-1.rds.amazonaws.com:3306":         "eu-west-1",
		"my-db-1.abc123.cn-north-1.rds.amazonaws.com.cn:3306":          "cn-north-1",
		"my-db-1.abc123.rds.cn-north-1.amazonaws.com.cn:3306":          "cn-north-1",
		"https://vpc-shop-abc.us-gov-west-1.es.amazonaws.com":          "us-gov-west-1",
		"https://search-shop-abc.aos.us-east-1.on.aws/":                "us-east-1",
		"b-1.my-shop-2.abc.c2.kafka.ap-southeast-2.amazonaws.com:9098": "ap-southeast-2",
		"db.eu-west-1.example.com:3306":                                "",
	} {
		if got := regionOf(address); got != want {
			t.Errorf("%s is in %q, want %q", address, got, want)
		}
	}
}
