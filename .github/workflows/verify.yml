name: Verify every stack

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - id: plan
        run: |
          matrix=$(compatkit matrix ci)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  stack:
    needs: plan
    name: ${{ matrix.stack }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Allow the namespaces that containment needs
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: pip install --editable .
      - run: compatkit matrix verify "$STACK" --junit results.xml
        env:
          STACK: ${{ matrix.stack }}
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.stack }}
          path: |
            results.xml
            lockfiles/${{ matrix.stack }}/*.evidence.json

  rules:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Allow the namespaces that containment needs
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: pip install --editable .
      - run: compatkit matrix verify --rules --shard ${{ matrix.shard }}/4
