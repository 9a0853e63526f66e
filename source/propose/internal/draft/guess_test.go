package draft

import (
	"strings"
	"testing"
)

func TestLooksSecret(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "password PasswordHash userpassword passwd pwd pass api_key apiKey APIKEY client_secret remember_token accesstoken salt otp_seed cvv2 card_number hashed_pw passhash secretkey clientsecret APISecret encryption_key pin",
		false: "passage passenger compass secretary basalt tokenizer keyword key hash hot_pot pinned shipping title",
	} {
		for name := range strings.FieldsSeq(names) {
			if looksSecret(name) != want {
				t.Errorf("looksSecret(%q) is %t", name, !want)
			}
		}
	}
}

func TestColumnsNameTheirTables(t *testing.T) {
	for want, pairs := range map[bool]string{
		true: "brand_id:brands category_id:categories status_id:statuses address_id:addresses box_id:boxes movie_id:movies person_id:people " +
			"courseId:Courses id_product:ps_product post_ID:wp_posts key_id:keys product_id:catalog_product_entity spu_id:pms_spu_info warehouse_id:warehouses",
		false: "paid:pa id:ids user_id:superusers product_id:product_tags tag_id:stages news_id:renewals _id:brands",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			column, table, _ := strings.Cut(pair, ":")
			if _, got := prefixBefore(table, stemOf(column)); got != want {
				t.Errorf("that %s names %s is %t", column, table, got)
			}
		}
	}
}
