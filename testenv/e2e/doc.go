// Package e2e tests the tidemark binary from outside, on real servers. The cases are in folders
// by subject, and README.md says how to add one.
package e2e
