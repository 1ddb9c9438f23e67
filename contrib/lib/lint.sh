# shellcheck shell=bash
# Runs every linter, also after one has failed.

# shellcheck source=contrib/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

# Takes find's tests. It does not ask git, so it works in an unpacked archive too.
project_files() { find .ci contrib examples include src test -type f \( "$@" \) -print0; }

lint_format() {
  project_files -name '*.cc' -o -name '*.[ch]' | xargs -0 clang-format --dry-run --Werror
}

lint_scripts() {
  project_files -name '*.sh' -o -path 'contrib/*' -executable -o -path .ci/run |
    xargs -0 shellcheck --external-sources
}

lint_layers() { contrib/lib/layers.sh .; }

lint_python() {
  local tools=$root/.env/python/bin
  "$tools/ruff" format --no-cache --quiet --diff contrib test &&
    "$tools/ruff" check --no-cache --quiet contrib test &&
    "$tools/mypy" --no-error-summary --cache-dir "$UCXFT_BUILD/mypy" contrib/bench
}

lint_code() {
  compile "$UCXFT_BUILD" lint_headers >/dev/null || return
  project_files -name '*.cc' -o -name '*.c' |
    xargs -0 -n 1 -P "${UCXFT_JOBS:-$(nproc)}" clang-tidy --quiet -p "$UCXFT_BUILD" 2>&1 |
    sed -E '/^[0-9]+ warnings? generated\.$/d' # in system headers
}

lint() { # [format|scripts|layers|python|code...]
  local linter failed=()
  (($#)) || set -- format scripts layers python code
  need_conda lint
  configure "$UCXFT_BUILD"
  cd "$root" || return
  for linter in "$@"; do
    declare -F "lint_$linter" >/dev/null || die "no linter named '$linter'"
    echo "Linting $linter"
    "lint_$linter" || failed+=("$linter")
  done
  ((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
}
