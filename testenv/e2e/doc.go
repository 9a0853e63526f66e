// Package e2e tests the tidemark binary from outside, on real servers. README.md
// says how to add a case.
package e2e
