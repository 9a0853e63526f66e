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
