package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Identity is a certificate and its key, also as PEM.
type Identity struct {
	Pair      tls.Certificate
	Cert, Key string
}

func (r *Rig) NewAuthority(name string) Identity {
	return r.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// Issue makes a certificate that serves on loopback, or signs in as name.
func (r *Rig) Issue(authority Identity, name string) Identity {
	return r.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, &authority.Pair)
}

// sign makes a self-signed certificate if there is no signer.
func (r *Rig) sign(template *x509.Certificate, signer *tls.Certificate) Identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.Must(err)
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	public, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	r.Must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	r.Must(err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	r.Must(err)
	return Identity{pair, string(certPEM), string(keyPEM)}
}

func (authority Identity) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(authority.Pair.Leaf)
	return pool
}
