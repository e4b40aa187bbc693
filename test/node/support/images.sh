#!/bin/bash
# Builds the rig's images with buildah and no registry, as archives in OUT:
#   images.sh OUT NODE_PREFIX CHECKOUT
# The Dockerfile's base image is a stand-in, made of the Node in NODE_PREFIX, this machine's libc and busybox.
set -euo pipefail
# A mount namespace of its own keeps buildah's mounts and caches off the host.
[ -n "${IS_UNSHARED:-}" ] || IS_UNSHARED=1 exec unshare --mount bash "$0" "$@"
OUT=$1; NODE_PREFIX=$2; CHECKOUT=$3
mkdir -p "$OUT"/{tmp,var-lib}; mount --bind "$OUT/var-lib" /var/lib
export BUILDAH_ISOLATION=chroot TMPDIR=$OUT/tmp
b() { buildah --root "$OUT/storage" --runroot "$OUT/run" --storage-driver overlay "$@"; }
has() { b inspect --type image "$1" >/dev/null 2>&1; }
save() { rm -f "$OUT/$1.tar"; b push -q "localhost/$1:1" "docker-archive:$OUT/$1.tar:localhost/$1:1"; }

if ! has localhost/node:1; then
  t=$OUT/tmp/context; rm -rf "$t"; mkdir -p "$t"/root/{bin,etc,usr/bin} "$t/node/usr/local/"{bin,lib}; mkdir -m 1777 "$t/root/tmp"
  cp /bin/busybox "$t/root/bin/"; ln -s /bin/busybox "$t/root/usr/bin/env"
  for applet in $(busybox --list); do [ "$applet" = busybox ] || ln -sf busybox "$t/root/bin/$applet"; done
  printf 'FROM scratch\nCOPY root/ /\nENV PATH=/bin\nCMD ["/bin/sh"]\n' >"$t/Dockerfile"
  b bud -q -t localhost/busybox:1 "$t"; save busybox
  printf 'FROM localhost/busybox:1\nENTRYPOINT ["/bin/sleep","2147483647"]\n' >"$t/Dockerfile"
  b bud -q --pull-never -t localhost/pause:1 "$t"; save pause

  cp -a "$NODE_PREFIX"/bin/{node,npm} "$t/node/usr/local/bin/"; cp -a "$NODE_PREFIX/lib/node_modules" "$t/node/usr/local/lib/"
  for library in $(ldd "$NODE_PREFIX/bin/node" | grep -o '/[^ ]*'); do
    case $library in "$NODE_PREFIX"/*) cp -L "$library" "$t/node/usr/local/lib/";; *) cp -L --parents "$library" "$t/node";; esac
  done
  printf 'FROM localhost/busybox:1\nCOPY node/ /\nENV PATH=/usr/local/bin:/bin\n' >"$t/Dockerfile"
  b bud -q --pull-never -t localhost/node:1 "$t"; rm -rf "$t"
fi

# npm in the build gets this machine's registry, cache and trust, and none of them ends up in the image.
printf 'registry=%s\ncache=/npm/cache\ncafile=/npm/ca.crt\nprefer-offline=true\naudit=false\nupdate-notifier=false\n' \
  "$(npm config get registry)" >"$OUT/npmrc"
b bud --layers --pull-never --build-arg BASE_IMAGE=localhost/node:1 -t localhost/zonewarden:1 \
  -v "$OUT/npmrc:/usr/local/etc/npmrc:ro" -v "$(npm config get cache):/npm/cache" \
  -v "${NODE_EXTRA_CA_CERTS:-/etc/ssl/certs/ca-certificates.crt}:/npm/ca.crt:ro" "$CHECKOUT"
save zonewarden
