package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"github.com/tidemark/tidemark/internal/login"
)

// How much of a server's certificate is checked.
const (
	verifyFull = "full"
	verifyCA   = "ca" // the chain, but not the host's name
	verifyNone = "none"
)

// readTLS returns nil for a plain connection. inURL is the verification that
// the server's URL asks for, or "" if it asks for no TLS. The files that it reads are noted in files.
func readTLS(v *value, inURL string, files *login.Files) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	verify := verifyFull
	switch {
	case v.kind == mapping:
		s := v.section()
		defer s.close()
		config.ServerName = s.get("server_name").text()
		config.RootCAs = readAuthorities(s.get("ca_file"), files)
		config.Certificates = readCertificate(s.get("cert_file"), s.get("key_file"), files)
		// Whoever names a CA wants it checked, however lax the URL is.
		if config.RootCAs != nil && inURL == verifyNone {
			inURL = verifyCA
		}
		verify = cmp.Or(inURL, verifyFull)
		if chosen := s.get("verify"); chosen.text() != "" {
			verify = chosen.choice(verifyFull, verifyCA, verifyNone)
		}
	case v.flag():
	case inURL == "":
		return nil
	case v.text() != "":
		v.fail("the URL asks for TLS, and this turns it off; keep one of them")
	default:
		verify = inURL
	}
	config.InsecureSkipVerify = verify != verifyFull
	if verify == verifyCA {
		config.VerifyConnection, files.ChainOnly = login.VerifyChain(config.RootCAs), true
	}
	return config
}

// turnsTLSOff tells `tls: false` from a key that is left out.
func turnsTLSOff(v *value) bool { return v.kind != mapping && v.text() != "" && !v.flag() }

func readAuthorities(v *value, files *login.Files) *x509.CertPool {
	pem := v.contents()
	if pem == nil {
		return nil
	}
	files.CA = v.loaded(pem)
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		v.fail("the file holds no certificate in PEM form")
	}
	return pool
}

func readCertificate(certificate, key *value, files *login.Files) []tls.Certificate {
	if certificate.text() == "" && key.text() == "" {
		return nil
	}
	certificate.required("the certificate that goes with key_file")
	key.required("the key that goes with cert_file")
	certificatePEM, keyPEM := certificate.contents(), key.contents()
	if certificatePEM == nil || keyPEM == nil {
		return nil
	}
	files.Certificate, files.Key = certificate.loaded(certificatePEM), key.loaded(keyPEM)
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	if err != nil {
		certificate.fail("cannot use it with key_file (%v); both must be PEM, and the key unencrypted", err)
	}
	return []tls.Certificate{pair}
}
