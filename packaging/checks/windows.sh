#!/usr/bin/env bash
# Builds Setup.exe, and uses it under Wine 10, in a Debian 13 with no network. docs/packaging.md has the details.
#
#   packaging/checks/windows.sh [EARLIER-Setup.exe]
#
# Given an earlier release's installer, it also upgrades from that.

[[ ${1:-} == *.exe ]] && { earlier=$(realpath -e "$1") || exit; }
cd "$(dirname "$0")/../.." || exit
source packaging/checks/common.sh
root=$work/wine
prefix="/home/Zoë 李/wine"
drive=$root$prefix/drive_c
profile=$drive/users/zoe/AppData
folder='C:\Zoë 李\Token glass'
installed="$drive/Zoë 李/Token glass"
setup=/dist/Tokenglass-$version-Setup.exe
key='HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\Tokenglass'
# NumPy needs Microsoft's C runtime, which is part of Windows. Wine's own VC++ runtime must not stand in for ours.
overrides='mscoree,mshtml,winemenubuilder.exe=;ucrtbase=n,b;msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1=n'

as_user() {
    chroot --userspec=zoe:zoe "$root" env -i "HOME=/home/Zoë 李" PATH=/usr/bin:/bin LANG=C.UTF-8 DISPLAY=:32 USER=zoe \
        "WINEPREFIX=$prefix" WINEDEBUG=-all "WINEDLLOVERRIDES=$overrides" \
        "TOKENGLASS_THREADS=${TOKENGLASS_THREADS:-}" "$@"
}
wine() { as_user wine "$@" < /dev/null; }
tokenglass() { wine "$folder\\tokenglass.exe" "$@" 2> >(cat >&2) | cat; }
open_window() { wine "$folder\\tokenglassw.exe"; }
# NSIS takes /D= and _?= only unquoted, so these are split at their spaces and joined again by Wine.
# shellcheck disable=SC2086
uninstall() { wine "$folder\\Uninstall.exe" /S "$@" _?=$folder; }
ends_with() { local status=0; "${@:2}" || status=$?; [ "$status" = "$1" ] || fail "status $status, not $1: ${*:2}"; }
has_two_setup_windows() { (($(window '^Tokenglass Setup' | wc -l) == 2)); }
is_unlisted() { ! wine reg query "$key"; }
files() { find "$installed" -type f -printf '%P %s %T@\n' | sort; }

install_wine() {
    furnish "$root"
    chroot "$root" dpkg --add-architecture i386 # NSIS makes 32-bit installers.
    quietly chroot "$root" apt-get update
    quietly chroot "$root" apt-get install -y --no-install-recommends wine wine64 wine32:i386 fonts-liberation
}

use() {
    local app
    furnish "$root"
    screen "$root" :32
    ip link set lo up # For the selftest's server, and for the pair of sockets that wakes asyncio on Windows.
    rm -rf "${root:?}$prefix"
    quietly wine wineboot --init
    as_user wineserver --wait
    cp "$1" "$drive/windows/system32/"
    as_user wineserver --persistent
    quietly wine cmd /c exit

    mkdir -p "$root/srv/small"
    mount -t tmpfs -o size=100m,mode=777 tmpfs "$root/srv/small"
    ln -s /srv/small "$root$prefix/dosdevices/s:"
    ends_with 4 wine "$setup" /S '/D=S:\Tokenglass'
    [ -z "$(ls "$root/srv/small")" ] || fail "a refused install left files"
    wine "$setup" '/D=S:\Tokenglass' &
    app=$!
    focus '^Tokenglass Setup'
    xdotool key Return
    await has_two_setup_windows
    sleep 1
    picture windows-no-room
    xdotool key Return sleep 1
    focus '^Tokenglass Setup'
    xdotool key Escape
    ends_with 1 wait "$app"
    pass "a full disk is refused"

    # As a person would: Install, then Finish, which starts the app.
    # shellcheck disable=SC2086
    wine "$setup" /D=$folder &
    focus '^Tokenglass Setup'
    sleep 1
    picture windows-setup
    xdotool key Return
    await test -e "$profile/Roaming/Microsoft/Windows/Start Menu/Programs/Tokenglass command line.lnk"
    sleep 3
    picture windows-installed
    files > "$root/tmp/files.txt"
    xdotool key Return
    wine reg query "$key" /v DisplayVersion | grep "$version" > /dev/null || fail "it is not in the list of apps"
    pass "Setup.exe installs into a folder with spaces and letters beyond ASCII"

    await grep 'Model: Granite 4.0 350M · 8-bit' "$profile/Local/tokenglass/logs/tokenglass.log"
    converse windows
    pass "the window opens from the last page of Setup, and a reply streams"

    ends_with 3 wine "$setup" /S
    ends_with 3 uninstall
    pass "installing and uninstalling are refused while the app runs"
    focus '^Tokenglass$'
    xdotool key ctrl+q
    await grep Closed "$profile/Local/tokenglass/logs/tokenglass.log"

    selftest tokenglass selftest --screenshot 'C:\selftest.png'
    cp "$drive/selftest.png" "$pictures/windows-selftest.png"
    files | diff "$root/tmp/files.txt" - || fail "the app wrote where it is installed"
    pass "selftest passes with the bundled model, and the install folder is unchanged"

    chat > "$root/tmp/chat.json"
    echo "the user's own" > "$installed/notes.txt"
    echo damaged > "$installed/tokenglass.exe"
    ends_with 0 wine "$setup" /S
    chat | cmp - "$root/tmp/chat.json" || fail "installing again changed the chat"
    pass "a second, silent install replaces the first, with the chat intact"

    cp "$installed/Uninstall.exe" "$root/tmp/Uninstall.exe"
    ends_with 0 wine "$folder\\Uninstall.exe" /S
    await is_unlisted
    [ "$(ls "$installed")" = notes.txt ] || fail "the uninstaller left: $(ls "$installed")"
    [ -z "$(find "$profile/Roaming" -name 'Tokenglass*.lnk')" ] || fail "the uninstaller left a shortcut"
    [ -s "$profile/Local/tokenglass/chats.db" ] || fail "the uninstaller took the chats"
    pass "the uninstaller removes what was installed, and nothing else"

    cp "$root/tmp/Uninstall.exe" "$installed"
    uninstall /PURGE
    [ ! -e "$profile/Local/tokenglass" ] || fail "/PURGE left the chats"
    pass "asked to, it removes the user's data too"

    if [ -n "$2" ]; then
        cp "$2" "$root/tmp/earlier.exe"
        rm -r "$installed"
        # shellcheck disable=SC2086
        ends_with 0 wine /tmp/earlier.exe /S /D=$folder
        upgrade windows "$profile/Local/tokenglass" wine "$setup" /S
        [ "$(diff -rq build/windows/tree "$installed")" = "Only in $installed: Uninstall.exe" ] ||
            fail "the upgrade left files of the earlier release"
        pass "the upgraded folder is the same as a new one"
    fi
    finish
}

case "${1:-}" in install_wine | use) "$@"; exit ;; esac

provide debian-archive-keyring debootstrap iproute2 jq netpbm xdotool xvfb
bootstrap trixie "$root"
apart packaging/checks/windows.sh install_wine
python3 packaging/build.py windows
micromamba create --quiet --yes --override-channels -c conda-forge --platform win-64 -p "$work/ucrt" ucrt==10.0.26100.0
apart --net packaging/checks/windows.sh use "$work/ucrt/ucrtbase.dll" "${earlier:-}"
rm -rf "${root:?}$prefix"
