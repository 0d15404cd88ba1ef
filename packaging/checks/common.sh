# shellcheck shell=bash
# What the checks share. They run as root on Debian or Ubuntu, at the top of the tree, and work in build/checks/.

set -euo pipefail
export DEBIAN_FRONTEND=noninteractive ORT_DISABLE_TELEMETRY=1
work=$PWD/build/checks
pictures=$work/screenshots
said=$work/${0##*/}.txt
version=$(sed -n 's/^__version__ = "\(.*\)"/\1/p' app/tokenglass/__init__.py)
export version
count=0

fail() { echo "FAILED: $*" >&2; exit 1; }
pass() { count=$((count + 1)); echo "ok  $* (${SECONDS} s)"; }
finish() { echo "Screenshots are in $pictures"; echo "$count passed, 0 failed"; }

# Runs a command, and shows its output only if it fails.
quietly() { "$@" > "$said" 2>&1 || { cat "$said" >&2; fail "$*"; }; }

# Repeats a command until it succeeds.
await() {
    local deadline=$((SECONDS + 600))
    until "$@" > /dev/null 2>&1; do
        ((SECONDS < deadline)) || { picture timeout; fail "waited ten minutes for: $*"; }
        sleep 0.5
    done
}

# Installs Debian packages on this computer.
provide() {
    [ "$(id -u)" = 0 ] || fail "Run this as root: it needs chroot and namespaces."
    mkdir -p "$pictures"
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2> /dev/null | grep -c '^installed')" = $# ] && return
    apt-get update > /dev/null || true # One dead source fails this, though the others serve.
    quietly apt-get install -y --no-install-recommends "$@"
}

# Makes a minimal Debian, once. The mirror is this computer's, or else debootstrap's default.
bootstrap() {
    local suite=$1 folder=$2 mirror
    [ -e "$folder/.whole" ] && return
    rm -rf "$folder"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    quietly unshare --mount debootstrap --variant=minbase "$suite" "$folder" ${mirror:+"$mirror"}
    quietly chroot "$folder" useradd --create-home --home-dir "/home/Zoë 李" zoe
    echo force-unsafe-io > "$folder/etc/dpkg/dpkg.cfg.d/fast"
    touch "$folder/.whole"
}

# Runs a step of the calling script in namespaces of its own. Its mounts and processes end with it.
apart() { unshare --mount --pid --fork --kill-child --mount-proc "$@"; }

# Gives a root what a running system has, and dist/ to install from.
furnish() {
    mkdir -p dist "$1/dist" "$1/dev/shm" "$1/dev/pts"
    mount -t proc proc "$1/proc"
    mount -t sysfs -o ro sysfs "$1/sys"
    mount -t tmpfs tmpfs "$1/dev/shm"
    mount -t tmpfs -o mode=1777 tmpfs "$1/tmp"
    mount --bind -o ro dist "$1/dist"
}

# Starts a screen for a root. The server is this computer's, so that the root holds no library for its sake.
screen() {
    export DISPLAY=$2
    install -d -m 1777 /tmp/.X11-unix "$1/tmp/.X11-unix"
    mount --bind "$1/tmp/.X11-unix" /tmp/.X11-unix
    Xvfb "$DISPLAY" -nolock -noreset -ac -screen 0 1320x860x24 -fbdir "$1/tmp" 2> /dev/null &
    frame=$1/tmp/Xvfb_screen0
    await xdotool getmouselocation
}

picture() { xwdtopnm -quiet "$frame" | pnmdepth 255 | pnmtopng > "$pictures/$1.png"; }
window() { xdotool search --onlyvisible --name "$1"; }
focus() { await window "$1"; xdotool windowfocus --sync "$(window "$1" | tail -n 1)"; }

# These read the newest chat, through the calling script's `tokenglass`.
chat() { tokenglass chats export "$(tokenglass chats list --json | jq -er '.[0].id')"; }
tokens() { chat | jq -e '.messages[1].reply.tokens | length'; }
has_more_tokens_than() { (($(tokens) > $1)); }
has_ended() { chat | jq -e ".messages[${1:-1}].reply.ending"; }
first_reply() { chat | jq -eS '.messages[1] | {text, model: .reply.model.name, odds: [.reply.tokens[].top]}'; }

# Runs a selftest, and demands the parts that a clone may lack, but an installer may not.
selftest() {
    quietly "$@"
    for part in 'kernels native-' 'bundled lens' 'bundled embedding model'; do
        grep -q "^ok .*$part" "$said" || { cat "$said" >&2; fail "the selftest did not use the $part"; }
    done
}

# Types a question into the open window, and sees the reply grow and end. $1 names the screenshots.
converse() {
    local seen
    focus '^Tokenglass$'
    picture "$1-first-launch"
    xdotool key shift+F7 # Slow motion, so that no computer is too quick to be seen at work.
    xdotool type "Why is the sky blue?"
    xdotool key Return
    await has_more_tokens_than 0
    seen=$(tokens)
    picture "$1-streaming"
    xdotool key shift+F7
    await has_ended
    has_more_tokens_than "$seen" || fail "the reply came all at once"
    # The reply is drawn at random, but a working model's first choice is always the same.
    [ "$(chat | jq -r '.messages[1].reply.tokens[0].top[0].piece')" = The ] || fail "the model gives nonsense"
    sleep 1
    picture "$1-reply"
}

# Chats in the earlier release that is installed, upgrades it, and goes on with that chat. $1 names the screenshots,
# $2 is the data folder, and the rest is the command that upgrades. The calling script gives `open_window`.
upgrade() {
    local name=$1 log=$2/logs/tokenglass.log app before view
    open_window &
    app=$!
    await grep 'Model: .* · 8-bit' "$log"
    converse "$name-earlier"
    xdotool key ctrl+q
    wait "$app"
    before=$(first_reply)
    rm "$log"

    quietly "${@:3}"
    tokenglass --version | grep -F "$version" > /dev/null || fail "the earlier release is still there"
    open_window &
    app=$!
    await grep 'Model: Granite 4.0 350M · 8-bit' "$log"
    focus '^Tokenglass$'
    for view in 1 2 3 4; do
        xdotool key "ctrl+$view" sleep 3
        picture "$name-upgraded-view-$view"
    done
    xdotool key ctrl+1 ctrl+l type "And in one sentence?"
    xdotool key Return
    await has_ended 3
    picture "$name-upgraded-reply"
    xdotool key ctrl+q
    wait "$app"
    [ "$(first_reply)" = "$before" ] || fail "the upgrade changed the earlier reply"
    [ "$(chat | jq -r '.messages[3].reply.model.name')" = granite4-350m ] || fail "another model answered"
    if grep -E 'ERROR|CRITICAL' "$log"; then fail "the log has a fault"; fi
    pass "an earlier release is upgraded, and its chat opens unchanged and goes on with the new model"
}
