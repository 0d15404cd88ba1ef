#!/usr/bin/env bash
# Builds the .dmg on Linux, and reads it back with other people's programs. Nothing in it can be run here.

cd "$(dirname "$0")/../.." || exit
source packaging/checks/common.sh
image=dist/Tokenglass-$version-arm64.dmg
copy=$work/macos
contents=$copy/volume/Tokenglass.app/Contents

# Reads a key of the property list in the folder $2, or else of the app's.
entry() {
    python3 -c "import plistlib, sys; print(plistlib.loads(sys.stdin.buffer.read())['$1'])" < "${2:-$contents}/Info.plist"
}

provide 7zip dmg2img file xorriso
python3 packaging/build.py macos
rm -rf "$copy"
mkdir "$copy"

quietly 7zz t -tdmg "$image"
pass "7-Zip finds the image and its checksums sound"

quietly dmg2img "$image" "$copy/volume.iso"
quietly xorriso -osirrox on -indev "$copy/volume.iso" -extract / "$copy/volume"
diff -r --no-dereference build/macos/volume "$copy/volume" || fail "the image does not hold what was built"
pass "dmg2img gives back the same files"

[ -x "$contents/MacOS/$(entry CFBundleExecutable)" ] || fail "the launcher cannot be run"
file "$contents/MacOS/$(entry CFBundleExecutable)" | grep 'Mach-O 64-bit arm64 executable' || fail "the launcher"
file "$contents/Resources/$(entry CFBundleIconFile)" | grep 'Mac OS X icon' || fail "the icon"
[ "$(entry CFBundleShortVersionString)" = "$version" ] || fail "the version"
ls "$contents"/lib/python3.*/{os.py,site-packages/PySide6/Qt/plugins/platforms/libqcocoa.dylib} > /dev/null
app=$(echo "$contents"/lib/python3.*/site-packages/tokenglass)
ls "$app"/_bundled/models/*/{tokenglass.json,lens.safetensors,onnx/model_quantized.onnx} > /dev/null
file "$app"/engine/kernels/operators-aarch64-*.dylib | grep 'Mach-O 64-bit arm64' || fail "the native operators"
pass "the bundle has its launcher, icon, Python, Qt's plugin for macOS, both models, the lens and the native operators"

for framework in "$app"/../PySide6/Qt/lib/*.framework; do
    [ "$(find "$framework" -mindepth 1 -maxdepth 1 ! -type l -printf %f)" = Versions ] || fail "files in $framework"
    [ -L "$framework/Versions/Current" ] || fail "no current version in $framework"
    [ -f "$framework/$(entry CFBundleExecutable "$framework/Resources")" ] || fail "no library in $framework"
done
pass "each of Qt's frameworks is laid out as codesign demands"
rm -rf "$copy"
echo "$count passed, 0 failed"
