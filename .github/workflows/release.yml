# Builds each installer on its own system, installs it and runs selftest. A tag also makes a draft release.
# docs/packaging.md lists the secrets for signing, which are all optional.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - name: Build, install and use both packages
        run: sudo env "PATH=$PATH" packaging/checks/linux.sh
      - uses: actions/upload-artifact@v4
        with: { name: installer-linux, path: dist, compression-level: 0, if-no-files-found: error }
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: screenshots-linux, path: build/checks/screenshots }

  windows:
    runs-on: windows-2025
    timeout-minutes: 45
    env:
      SIGNED: ${{ secrets.WINDOWS_CERTIFICATE != '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - name: Import the certificate
        if: env.SIGNED == 'true'
        shell: pwsh
        env:
          CERTIFICATE: ${{ secrets.WINDOWS_CERTIFICATE }}
          PASSWORD: ${{ secrets.WINDOWS_CERTIFICATE_PASSWORD }}
        run: |
          $file = "$env:RUNNER_TEMP\certificate.pfx"
          [IO.File]::WriteAllBytes($file, [Convert]::FromBase64String($env:CERTIFICATE))
          $password = ConvertTo-SecureString $env:PASSWORD -AsPlainText -Force
          $print = (Import-PfxCertificate $file Cert:\CurrentUser\My -Password $password).Thumbprint
          Remove-Item $file
          (Get-Item "${env:ProgramFiles(x86)}\Windows Kits\10\bin\*\x64\signtool.exe")[-1].DirectoryName >> $env:GITHUB_PATH
          "TOKENGLASS_SIGN=signtool sign /sha1 $print /fd sha256 /tr http://timestamp.digicert.com /td sha256" >> $env:GITHUB_ENV
      - run: python packaging/build.py windows
      - name: Install, and run selftest
        shell: pwsh
        run: |
          $setup = Start-Process (Get-Item dist\*Setup.exe).FullName /S -Wait -PassThru
          if ($setup.ExitCode) { exit $setup.ExitCode }
          & "$env:LOCALAPPDATA\Programs\Tokenglass\tokenglass.exe" selftest --screenshot selftest.png | Tee-Object -Variable said
          if (-not ($said -match 'kernels native-')) { exit 1 }
      - uses: actions/upload-artifact@v4
        with: { name: installer-windows, path: dist, compression-level: 0, if-no-files-found: error }
      - uses: actions/upload-artifact@v4
        with: { name: screenshots-windows, path: selftest.png }

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    env:
      SIGNED: ${{ secrets.MACOS_CERTIFICATE != '' }}
      TOKENGLASS_IDENTITY: ${{ secrets.MACOS_IDENTITY }}
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - uses: apple-actions/import-codesign-certs@v5
        if: env.SIGNED == 'true'
        with:
          p12-file-base64: ${{ secrets.MACOS_CERTIFICATE }}
          p12-password: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
      - run: python3 packaging/build.py macos
      - name: Sign and notarise the disk image
        if: env.SIGNED == 'true'
        env:
          ACCOUNT: ${{ secrets.APPLE_ID }}
          PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
          TEAM: ${{ secrets.APPLE_TEAM_ID }}
        run: |
          codesign --sign "$TOKENGLASS_IDENTITY" --timestamp dist/*.dmg
          xcrun notarytool submit dist/*.dmg --apple-id "$ACCOUNT" --password "$PASSWORD" --team-id "$TEAM" --wait
          xcrun stapler staple dist/*.dmg
      - name: Install, and run selftest
        run: |
          hdiutil attach -mountpoint "$RUNNER_TEMP/volume" dist/*.dmg
          ditto "$RUNNER_TEMP/volume/Tokenglass.app" /Applications/Tokenglass.app
          hdiutil detach "$RUNNER_TEMP/volume"
          /Applications/Tokenglass.app/Contents/MacOS/tokenglass selftest --screenshot selftest.png | tee selftest.txt
          grep -q 'kernels native-' selftest.txt
          codesign --verify --strict /Applications/Tokenglass.app # It would fail had the app written to itself.
      - uses: actions/upload-artifact@v4
        with: { name: installer-macos, path: dist, compression-level: 0, if-no-files-found: error }
      - uses: actions/upload-artifact@v4
        with: { name: screenshots-macos, path: selftest.png }

  checksums:
    needs: [linux, windows, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      SIGNED: ${{ secrets.GPG_PRIVATE_KEY != '' }}
    steps:
      - uses: actions/download-artifact@v5
        with: { pattern: installer-*, merge-multiple: true }
      - run: sha256sum -- [Tt]okenglass* | tee SHA256SUMS
      - name: Sign the checksums
        if: env.SIGNED == 'true'
        env:
          KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          gpg --batch --import <<< "$KEY"
          gpg --batch --pinentry-mode loopback --passphrase-fd 0 --armor --detach-sign SHA256SUMS <<< "$PASSPHRASE"
      - uses: actions/upload-artifact@v4
        with: { name: checksums, path: SHA256SUMS* }
      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          test -e "Tokenglass-${GITHUB_REF_NAME#v}-Setup.exe" || { echo "The tag is not the app's version."; exit 1; }
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
