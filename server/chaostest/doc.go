// Package chaostest holds the tests that run Bothy as real processes and then treat it badly: several
// nodes, faults under load, overload, and a search of every output for secrets. They need Linux.
package chaostest
