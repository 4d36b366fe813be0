name: Packages
on:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/run build_packages
      - name: Install this runner's own, and start it
        run: |
          sudo apt-get update
          sudo apt-get install -y ./dist/*ubuntu24.04*.deb
          gemma3n-setup plan --from example:strix-point-fresh
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist
