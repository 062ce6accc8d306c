# Copy this file to .github/workflows/ in a kernel repository, and set JITCHECK_URL below.
# The job `jitcheck` can be a required status check.
name: jitcheck

# No `paths` filter: a required check stays pending when a filter skips its workflow.
on:
  pull_request:
  merge_group:

permissions:
  actions: read # upload-sarif reads the workflow run in a private repository
  contents: read
  security-events: write

env:
  # The clone URL of jitcheck. It must be a literal that needs no credentials, because pull requests
  # from forks receive neither repository variables nor secrets.
  JITCHECK_URL: REPLACE_WITH_CLONE_URL
  JITCHECK_CACHE: /tmp/jitcheck-cache
  SOURCE_DIRECTORY: /tmp/jitcheck
  OUTPUT_DIRECTORY: /tmp/jitcheck-out

defaults:
  run:
    shell: bash

jobs:
  jitcheck:
    # A merge queue also waits for this job. The pull request has passed it by then, and a skipped
    # job counts as a success.
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      - name: Validate JITCHECK_URL
        run: |
          if [[ -z $JITCHECK_URL || $JITCHECK_URL == REPLACE_* ]]; then
            echo "::error::JITCHECK_URL is '$JITCHECK_URL': set it to jitcheck's clone URL in the workflow file"
            exit 1
          fi

      # Without git, actions/checkout downloads an archive that has no history.
      - name: Install git
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends git ca-certificates zstd
          # The runner's user owns the workspace, and the container runs as root.
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      # HEAD is the pull request's merge commit, and HEAD^ is the base. A sparse checkout downloads
      # their tree objects without the kernel's source files.
      - name: Fetch the tree objects
        uses: actions/checkout@v7
        with:
          path: sparse-checkout
          sparse-checkout: .github
          fetch-depth: 2
          persist-credentials: false

      # These paths can affect the JIT. jitcheck decides which changes within them do.
      - name: Filter the changed paths
        id: filter
        run: |
          changed_paths=$(git -C sparse-checkout diff-tree -r --name-only HEAD^ HEAD -- \
            .github/workflows/ Kbuild Makefile '*Kconfig*' arch/arm64/ ':!arch/arm64/boot/' \
            include/ kernel/ lib/ mm/ net/core/ scripts/)
          if [[ -n $changed_paths ]]; then
            echo "affects_jit=true" >>"$GITHUB_OUTPUT"
          else
            echo "::notice::Skipping jitcheck: no changed path can affect the arm64 BPF JIT"
          fi

      - name: Check out the kernel
        if: steps.filter.outputs.affects_jit == 'true'
        uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false

      # scripts/run installs GCC and CMake with it.
      - name: Install micromamba
        if: steps.filter.outputs.affects_jit == 'true'
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          generate-run-shell: false
          post-cleanup: none

      - name: Restore the cache
        if: steps.filter.outputs.affects_jit == 'true'
        uses: actions/cache@v6
        with:
          path: ${{ env.JITCHECK_CACHE }}
          key: jitcheck-${{ github.sha }}
          restore-keys: jitcheck-

      - name: Check the change
        if: steps.filter.outputs.affects_jit == 'true'
        run: |
          git clone --depth 1 -- "$JITCHECK_URL" "$SOURCE_DIRECTORY"
          "$SOURCE_DIRECTORY/scripts/run" check --kernel . --base HEAD^ --time 5m --out "$OUTPUT_DIRECTORY"

      # `report` exits with status 0 for every verdict, so the previous step decides the job's result.
      - name: Write the reports
        id: report
        if: ${{ !cancelled() && steps.filter.outputs.affects_jit == 'true' }}
        run: |
          # There is no journal if `check` failed to start, and `report` would add a second error.
          [[ -f $OUTPUT_DIRECTORY/journal ]] || exit 0
          "$SOURCE_DIRECTORY/scripts/run" report "$OUTPUT_DIRECTORY" \
            --html "$OUTPUT_DIRECTORY/report.html" --sarif "$OUTPUT_DIRECTORY/report.sarif"
          echo "has_reports=true" >>"$GITHUB_OUTPUT"

      - name: Upload the reports
        if: ${{ !cancelled() && steps.report.outputs.has_reports == 'true' }}
        uses: actions/upload-artifact@v7
        with:
          name: jitcheck
          path: |
            ${{ env.OUTPUT_DIRECTORY }}/report.*
            ${{ env.OUTPUT_DIRECTORY }}/findings

      # Code scanning accepts uploads for `pull_request` events even with a fork's read-only token.
      # The upload fails if the repository has no code scanning, which must not fail the job.
      - name: Upload to code scanning
        if: ${{ !cancelled() && steps.report.outputs.has_reports == 'true' }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ env.OUTPUT_DIRECTORY }}/report.sarif
          category: jitcheck
