// Package upgradetest tests that what a released Bothy stored still opens whole.
//
// testdata holds a backup that the release made, and what that release answered about its content. The
// tests bring it up to date in both ways that an operator can, by a restore and by an upgrade in place,
// and then use all of it. They go through the API alone, so that tables and packages are free to change.
//
// A migration that fails them would lose users' data. Mend the migration, and never remake the fixture.
package upgradetest
