#!/bin/sh
# Builds the release: an archive per platform, a Debian package per Linux one, and their checksums.
#
#   PLATFORMS  GOOS/GOARCH pairs, separated by spaces
#   VERSION    begins with a digit; by default from the last tag v*, else from the commit
#   DIST       the folder to write to
set -eu
umask 022
cd "$(dirname "$0")/../../.."
here=cmd/bothy/packaging

: "${PLATFORMS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"
: "${VERSION:=$(git describe --tags --match 'v[0-9]*' 2>/dev/null || git log -1 --format=0.0.0+git%ct.%h)}"
: "${DIST:=dist}"
version=${VERSION#v}
# Without cgo, one binary runs on every distribution.
export CGO_ENABLED="${CGO_ENABLED:-0}"

fail() {
	echo "release: $1" >&2
	exit 1
}
case $version in
[!0-9]* | *[!0-9A-Za-z.+-]* | '') fail "VERSION must look like 1.2.0 or 1.2.0-rc.1" ;;
esac
case $PLATFORMS in
*linux/*) command -v dpkg-deb >/dev/null || fail "the Debian package needs dpkg-deb; install dpkg, or leave linux out of PLATFORMS" ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/out" "$work/common/completions" "$DIST"

# build PLATFORM leaves the binary in $work/PLATFORM.
build() {
	[ -e "$work/$1/bothy" ] || GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath \
		-ldflags "-s -w -X example.com/bothy/server.version=$version" -o "$work/$1/bothy" ./cmd/bothy
}

archive() {
	name=bothy_${version}_${1%/*}_${1#*/}
	cp -R "$work/common" "$work/$name"
	cp "$work/$1/bothy" "$work/$name/"
	case $1 in linux/*) cp $here/bothy.service "$work/$name/" ;; esac
	tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$work/out/$name.tar.gz" "$name"
}

# put MODE FILE PATH installs into the package that is being made.
put() {
	mkdir -p "$(dirname "$root/$3")"
	install -m "$1" "$2" "$root/$3"
}

package() {
	arch=${1#*/} root=$work/$1/root
	put 755 "$work/$1/bothy" usr/bin/bothy
	put 640 $here/bothy.yaml etc/bothy/bothy.yaml
	put 644 $here/bothy.service usr/lib/systemd/system/bothy.service
	put 644 "$work/common/completions/bothy.bash" usr/share/bash-completion/completions/bothy
	put 644 "$work/common/completions/bothy.zsh" usr/share/zsh/vendor-completions/_bothy
	put 644 "$work/common/completions/bothy.fish" usr/share/fish/vendor_completions.d/bothy.fish
	mkdir -p "$root/usr/share/doc"
	cp -R "$work/common/docs" "$root/usr/share/doc/bothy"
	for script in postinst prerm postrm; do put 755 $here/debian/$script DEBIAN/$script; done
	put 644 $here/debian/conffiles DEBIAN/conffiles

	# To dpkg, 1.2.0~rc.1 comes before 1.2.0, and a commit after a tag comes after the tag.
	ordered=$(echo "$version" | sed -E 's/-([0-9]+)-g/+\1.g/; s/-/~/g')
	sed "s/@VERSION@/$ordered/; s/@ARCH@/$arch/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" $here/debian/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/out/bothy_${version}_$arch.deb" >/dev/null
}

host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
build "$host"
for shell in bash zsh fish; do
	"$work/$host/bothy" completion $shell >"$work/common/completions/bothy.$shell"
done
cp $here/bothy.yaml "$work/common/"
cp -R docs "$work/common/"
find . -maxdepth 1 \( -name README.md -o -name CHANGELOG.md -o -name 'LICENSE*' \) -exec cp {} "$work/common/" \;
chmod -R a+rX "$work/common"

for platform in $PLATFORMS; do
	build "$platform"
	archive "$platform"
	case $platform in linux/*) package "$platform" ;; esac
done

sum=sha256sum
command -v $sum >/dev/null || sum="shasum -a 256"
(cd "$work/out" && $sum bothy_* >SHA256SUMS && ls)
mv "$work"/out/* "$DIST/"
