name: Linux package

on:
  push:
    branches: [main]
    paths: [packaging/**, pyproject.toml, .github/workflows/linux-package.yml]
  pull_request:
    paths: [packaging/**, pyproject.toml, .github/workflows/linux-package.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo env "PATH=$PATH" packaging/checks/linux.sh
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: screenshots
          path: build/checks/screenshots
