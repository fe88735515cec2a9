name: compatkit
description: Run your own command on a proven RL stack.

inputs:
  stack:
    description: A stack's name, as `compatkit matrix list` shows it.
    required: true
  command:
    description: A bash command line. Without one, the stack's example runs.
    default: ""
  mode:
    description: "`smoke` contains the command and requires environment steps; `run` only passes on its status."
    default: smoke
  requirements:
    description: More packages, one requirement on each line.
    default: ""
  matrices:
    description: A folder with your own stacks and rules.
    default: ""
  timeout:
    description: The time limit of `smoke`, in seconds.
    default: "600"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: resolve
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        STACK: ${{ inputs.stack }}
        REQUIREMENTS: ${{ inputs.requirements }}
        COMPATKIT_MATRICES: ${{ inputs.matrices }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/resolve.sh"

    - uses: actions/cache@v5
      with:
        path: |
          ${{ runner.temp }}/compatkit/uv
          ${{ runner.temp }}/compatkit/cache/rattler
          ${{ runner.temp }}/compatkit/cache/wheels
        key: compatkit-${{ runner.os }}-${{ runner.arch }}-${{ steps.resolve.outputs.digest }}

    - shell: bash
      env:
        COMPATKIT: ${{ steps.resolve.outputs.compatkit }}
        COMMAND: ${{ inputs.command }}
        MODE: ${{ inputs.mode }}
        TIMEOUT: ${{ inputs.timeout }}
        COMPATKIT_MATRICES: ${{ inputs.matrices }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/run.sh"
