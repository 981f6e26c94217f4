# Runs flakybot without a server. `flakybot init --update` renews this file.
# Its token can write, so it must never check out or run a pull request's code.
name: flakybot sync

on: # zizmor: ignore[dangerous-triggers] nothing of the run that ended is executed
  workflow_run:
    workflows: []
    types: [completed]
  issue_comment:
    types: [created]
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch: # by hand, and from the rerun workflow when a rerun ends

permissions: {}

jobs:
  sync:
    name: sync
    # A job that is skipped takes no runner. Forks of this repository do not run the bot.
    if: >-
      !github.event.repository.fork
      && (github.event_name != 'issue_comment'
      || (github.event.comment.user.type == 'User' && contains(github.event.comment.body, '@flakybot')))
      && (github.event_name != 'workflow_run'
      || !contains(fromJSON('["skipped", "action_required"]'), github.event.workflow_run.conclusion))
      && (github.event_name != 'workflow_dispatch'
      || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # One at a time. A waiting job may be dropped, since each asks GitHub for all that is new.
    concurrency:
      group: flakybot-sync
      cancel-in-progress: false
    permissions:
      actions: write # read logs, re-run flaky jobs, start reruns, delete old state
      checks: read # see which jobs timed out
      contents: write # push the branches of its pull requests
      issues: write # open and update issues, answer commands
      pull-requests: write # open and comment on pull requests
    steps:
      - name: Fetch flakybot from the default branch
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # Nothing else, or the project's uv.toml, .env or modules would apply to flakybot.
          sparse-checkout: /.github/flakybot-*.whl
          sparse-checkout-cone-mode: false
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"

      - name: Install flakybot
        env:
          FLAKYBOT_SOURCE: ""
          UV_EXCLUDE_NEWER: "" # no library released after this is installed
        run: |
          python -m pip install --quiet uv==0.14.0
          python -m uv venv --quiet --python python "$RUNNER_TEMP/flakybot"
          python -m uv pip install --quiet --compile-bytecode --python "$RUNNER_TEMP/flakybot" "$FLAKYBOT_SOURCE"

      # Optional. With an App's token, CI on the bot's pull requests needs no approval.
      - name: Get a token for your App
        id: app
        if: vars.FLAKYBOT_CLIENT_ID != ''
        uses: actions/create-github-app-token@bcd2ba49218906704ab6c1aa796996da409d3eb1 # v3.2.0
        with:
          client-id: ${{ vars.FLAKYBOT_CLIENT_ID }}
          private-key: ${{ secrets.FLAKYBOT_PRIVATE_KEY }}
          permission-actions: write
          permission-checks: read
          permission-contents: write
          permission-issues: write
          permission-pull-requests: write

      - name: Sync
        timeout-minutes: 25
        env:
          GITHUB_TOKEN: ${{ steps.app.outputs.token || github.token }}
          FLAKYBOT_DATA_DIR: ${{ runner.temp }}/flakybot-state
        # The log quotes tests' names and errors, in which the runner must obey no command.
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          exec "$RUNNER_TEMP/flakybot/bin/flakybot" sync --restore

      - name: Keep the state for the next run
        if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: flakybot-state
          path: ${{ runner.temp }}/flakybot-state
          if-no-files-found: ignore
          overwrite: true
