package config

import "crypto/tls"

// mysqlCiphers adds two to Go's defaults, which it prefers. Many builds of MySQL 5.7
// have no elliptic curves, and of their key exchanges Go knows only RSA.
func mysqlCiphers() (ids []uint16) {
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return append(ids, tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384)
}
