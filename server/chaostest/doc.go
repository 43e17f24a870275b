// Package chaostest holds the tests that run Bothy as real processes: several nodes, faults under load,
// overload, and a search of every output for secrets. They need Linux. The long ones, and those that need
// other programs, have the build tag extended.
package chaostest
