# flakybot starts this workflow to rerun, bisect or probe one test.
# Keep it at .github/workflows/flakybot-rerun.yml on the default branch. It runs the code of any
# commit that flakybot is asked to test: give it no secrets, and let it save no cache.
name: flakybot rerun
run-name: flakybot rerun ${{ inputs.nonce }}

on:
  workflow_dispatch:
    inputs:
      nonce:
        description: Lets flakybot recognise this run
        required: true
        type: string
      commit:
        description: The commit to test
        required: true
        type: string
      runs-on:
        description: The labels of the job where the test failed, as JSON
        required: true
        type: string
      job:
        description: The name of the job where the test failed
        required: false
        type: string
      shards:
        description: The shards, as a JSON list
        required: true
        type: string
      request:
        description: What to run, as JSON
        required: true
        type: string

permissions:
  contents: read
cache-mode: read # or a rerun could write the default branch's cache

env:
  # Empty: use .github/flakybot-runner.pyz. Or a pinned address that pip gets all of flakybot from.
  FLAKYBOT_SOURCE: ""

jobs:
  rerun:
    name: shard ${{ matrix.shard }}
    runs-on: ${{ fromJSON(inputs.runs-on) }}
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(inputs.shards) }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false

      # Install and build the project as the failing job does, so that its test command would work.
      # Where jobs differ, branch on $JOB, as in: case "$JOB" in *gpu*) ... ;; esac
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"

      - name: Install the project
        env:
          JOB: ${{ inputs.job }}
        run: |
          if [ -f requirements.txt ]; then python -m pip install -r requirements.txt; fi
          if [ -f setup.py ] || grep -qs '^\[build-system\]' pyproject.toml; then python -m pip install -e .; fi
          python -m pytest --version || python -m pip install pytest

      # The runner comes from this workflow's own commit, and not from the one under test.
      - name: Fetch flakybot
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: .flakybot
          sparse-checkout: .github
          persist-credentials: false

      # flakybot needs Python 3.11 or later. Where this fails, the machine's own is tried.
      - name: Fetch a Python for flakybot
        id: flakybot-python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        continue-on-error: true
        with:
          python-version: "3.13"
          update-environment: false

      - name: Install flakybot
        shell: bash
        working-directory: .
        env:
          PYTHON: ${{ steps.flakybot-python.outputs.python-path }}
          FLAKYBOT_REQUEST: ${{ inputs.request }}
        run: |
          home="$RUNNER_TEMP/flakybot" scripts=bin libraries=
          if ! "$PYTHON" -V 2>/dev/null; then
            # Outside the hosted runners' tool cache, it must be told where its library is.
            libraries="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
            LD_LIBRARY_PATH="$libraries" "$PYTHON" -V 2>/dev/null || { PYTHON=python3; libraries=; }
          fi
          if [ -n "$libraries" ]; then export LD_LIBRARY_PATH="$libraries"; fi
          if [ -e /etc/alpine-release ]; then "$PYTHON" -m pip -V || apk add python3 py3-pip; fi
          unset PYTHONHOME PYTHONPATH PIP_REQUIRE_VIRTUALENV PIP_CONSTRAINT
          if [ -z "$FLAKYBOT_SOURCE" ]; then
            "$PYTHON" -I .flakybot/.github/flakybot-runner.pyz "$home"
          else
            if [ "$RUNNER_OS" = Windows ]; then scripts=Scripts; fi
            "$PYTHON" -m venv "$home"
            "$home/$scripts/python" -m pip install --quiet "flakybot @ $FLAKYBOT_SOURCE"
          fi
          rm -rf .flakybot
          command="$home/$scripts/flakybot"
          if [ -n "$libraries" ]; then
            # flakybot gives the project its own library path back.
            cat > "$home/launch" <<END
          #!/bin/sh
          FLAKYBOT_LIBRARY_PATH="\$LD_LIBRARY_PATH" LD_LIBRARY_PATH="$libraries" exec "$command" "\$@"
          END
            command="$home/launch"
            chmod +x "$command"
          fi
          # Not on PATH, where its Python would hide the project's.
          echo "FLAKYBOT=$command" >> "$GITHUB_ENV"

      - name: Run the test
        env:
          FLAKYBOT_REQUEST: ${{ inputs.request }}
          FLAKYBOT_SHARD: ${{ matrix.shard }}
        run: exec "$FLAKYBOT" perform --output "$RUNNER_TEMP/flakybot-answer.json"

      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: flakybot-answer-${{ matrix.shard }}
          path: ${{ runner.temp }}/flakybot-answer.json
          retention-days: 7
          overwrite: true
