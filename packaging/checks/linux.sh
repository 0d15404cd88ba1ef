#!/usr/bin/env bash
# Builds the Linux installers, and uses them in a bare Debian 12. docs/packaging.md has the details.
#
#   packaging/checks/linux.sh [--if-changed | EARLIER.deb]
#
# Given an earlier release's package, it also upgrades from that.
# A pass writes a digest of packaging/ and pyproject.toml to linux.passed. With --if-changed, nothing is done while
# that digest is true.

[[ ${1:-} == *.deb ]] && { earlier=$(realpath -e "$1") || exit; }
cd "$(dirname "$0")/../.." || exit
source packaging/checks/common.sh
root=$work/debian
passed=packaging/checks/linux.passed
deb=/dist/tokenglass_${version}_amd64.deb
data="$root/home/Zoë 李/.local/share/tokenglass"
as_user=(chroot --userspec=zoe:zoe "$root" env -i "HOME=/home/Zoë 李" PATH=/usr/bin:/bin LANG=C.UTF-8 DISPLAY=:31
    "TOKENGLASS_THREADS=${TOKENGLASS_THREADS:-}")

digest() {
    find packaging pyproject.toml -type f ! -name '*.pyc' ! -path "$passed" | LC_ALL=C sort | xargs sha256sum |
        sha256sum | cut -d ' ' -f 1
}
tokenglass() { "${as_user[@]}" tokenglass "$@"; }
open_window() { tokenglass; }
in_root() { LC_ALL=C.UTF-8 chroot "$root" "$@"; }
refused() { ! in_root dpkg -i "$deb" > "$said" 2>&1 && grep "$1" "$said"; }

install_package() {
    furnish "$root"
    mount -t tmpfs -o size=100m tmpfs "$root/opt"
    refused "Free some space" || fail "a full disk got no message"
    umount "$root/opt"
    quietly in_root apt-get install -y --no-install-recommends "$deb"
}

use_earlier() {
    furnish "$root"
    screen "$root" :31
    rm -rf "$data"
    cp "$1" "$root/tmp/earlier.deb"
    quietly in_root dpkg -i /tmp/earlier.deb
    upgrade linux "$data" in_root apt-get install -y --no-install-recommends "$deb"
    diff -rq --no-dereference build/linux/opt "$root/opt" || fail "the upgrade left files of the earlier release"
    pass "the upgraded folder is the same as a new one"
    finish
}

use() {
    local app portable="/srv/Zoë 李"
    furnish "$root"
    screen "$root" :31
    [ -z "$(ip route show table all)" ] || fail "the namespace has a route"
    [ -z "$(find "$root/usr" -name 'python3*' -path '*bin*')" ] || fail "the root has a Python"
    pass "apt installs the package with no Python, and a full disk gets a message"

    desktop-file-validate "$root/usr/share/applications/tokenglass.desktop"
    # The project has no address yet, which is the one thing that AppStream may miss.
    appstreamcli validate --no-net "$root"/usr/share/metainfo/*.xml > "$said" || true
    grep -q '^. Validation' "$said" || fail "appstreamcli: $(cat "$said")"
    if grep '^[EW]:' "$said" | grep -v url-homepage-missing; then fail "the AppStream data"; fi
    pass "the menu entry and AppStream data are valid"

    strace -f --seccomp-bpf -y -e trace=%network,openat,mkdir,rename,unlink -o "$work/strace.txt" \
        "${as_user[@]}" "$(sed -n 's/^Exec=//p' "$root/usr/share/applications/tokenglass.desktop")" &
    app=$!
    await grep 'Model: Granite 4.0 350M · 8-bit' "$data/logs/tokenglass.log"
    converse linux
    pass "the menu entry opens the window, and a reply streams"

    refused "Tokenglass is running" || fail "installing over the running app got no message"
    pass "installing over the running app is refused"

    xdotool key alt+h a
    await window '^About Tokenglass$'
    sleep 1
    picture linux-about
    focus '^About Tokenglass$'
    xdotool key Escape
    focus '^Tokenglass$'
    xdotool key ctrl+q
    wait "$app" || fail "the window ended with status $?"
    grep -q 'connect.*X11-unix' "$work/strace.txt" || fail "strace saw nothing"
    if grep -E 'AF_(INET|PACKET)' "$work/strace.txt"; then fail "the app tried to reach a network"; fi
    pass "strace shows no attempt to reach a network"
    if grep -E '"/opt/.*O_(WRONLY|RDWR|CREAT)|(mkdir|rename|unlink)\("/opt/' "$work/strace.txt"; then
        fail "the app tried to write where it is installed"
    fi
    [ -z "$(find "$data" -size +5M)" ] || fail "the model was copied"
    if grep -E 'sky|blue|light|ERROR|CRITICAL' "$data"/logs/*; then fail "the log has chat text or a fault"; fi
    pass "nothing is written to the install folder, the model is not copied, and the log has no chat text"

    ip link set lo up # For the selftest's server.
    "${as_user[@]}" mkdir -m 700 /tmp/run
    (umask 0 && XDG_RUNTIME_DIR=$root/tmp/run exec weston --backend=headless-backend.so --socket=wayland-0 \
        --width=1400 --height=900 --no-config > /dev/null 2>&1) &
    await test -S "$root/tmp/run/wayland-0"
    selftest "${as_user[@]}" env -u DISPLAY XDG_RUNTIME_DIR=/tmp/run WAYLAND_DISPLAY=wayland-0 \
        tokenglass selftest --screenshot /tmp/wayland.png
    cp "$root/tmp/wayland.png" "$pictures/linux-wayland.png"
    pass "selftest passes on Wayland"

    chat > "$root/tmp/chat.json"
    quietly in_root dpkg -i "$deb"
    chat | cmp - "$root/tmp/chat.json" || fail "installing again changed the chat"
    quietly in_root dpkg --purge tokenglass
    if [ -e "$root/opt/tokenglass" ] || [ ! -s "$data/chats.db" ]; then fail "removal left files or took chats"; fi
    pass "a second install and a removal keep the chats, and the removal leaves nothing else"

    mkdir "$root$portable"
    tar -xf "dist/Tokenglass-$version-linux-x86_64.tar.gz" -C "$root$portable"
    mount --bind -o ro "$root$portable" "$root$portable"
    selftest "${as_user[@]}" "$portable/Tokenglass/tokenglass" selftest --screenshot /tmp/portable.png
    cp "$root/tmp/portable.png" "$pictures/linux-portable.png"
    pass "the portable build passes selftest from a read-only folder named Zoë 李"

    cp tests/data/documents/attach_invoice.pdf tests/benchmarks/documents/handbook.txt "$root/tmp"
    "${as_user[@]}" "$portable/Tokenglass/tokenglass" template "How heavy can my suitcase be?" \
        --attach /tmp/attach_invoice.pdf --attach /tmp/handbook.txt > "$said"
    grep -q "two chairs" "$said" || fail "a PDF was not read"
    grep -q "32 kilograms" "$said" || fail "a passage was not found by its meaning"
    pass "a PDF is read in a process of its own, and the bundled embedding model finds a paraphrase"
    finish
}

case "${1:-}" in
    install_package | use | use_earlier) "$@"; exit ;;
    --if-changed) if [ "$(digest)" = "$(cat "$passed" 2> /dev/null)" ]; then
        echo "The Linux package has passed its checks with this packaging and these dependencies."
        exit
    fi ;;
esac

inputs=$(digest)
provide appstream binutils debian-archive-keyring debootstrap desktop-file-utils iproute2 jq netpbm strace weston \
    xdotool xvfb
bootstrap bookworm "$work/debian-bare" &
python3 packaging/build.py linux
wait $!
rm -rf "$root"
cp -a "$work/debian-bare" "$root"
apart packaging/checks/linux.sh install_package
apart --net packaging/checks/linux.sh use
if [ -n "${earlier:-}" ]; then apart --net packaging/checks/linux.sh use_earlier "$earlier"; fi
rm -rf "$root"
echo "$inputs" > "$passed"
