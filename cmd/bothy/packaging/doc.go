// Package packaging holds what puts Bothy on a machine: the release script, the Debian package with its
// systemd unit, and the container files. Its tests run the release the way docs/operations.md describes.
package packaging
