#!/usr/bin/env bash
# Checks that each file includes only what its layer may: the table of docs/architecture.md.
# The argument is the tree to check.
set -euo pipefail
shopt -s extglob
cd "${1:?expected the tree to check}"

# Prints a pattern for the project's files that FILE may include.
allowed_in() { # FILE
  local own=${1#src/} below
  own=src/${own%%/*}
  case $1 in
    include/* | examples/*) echo "@(include|${1%%/*})/*" && return ;;
    test/softnic/*) echo 'test/*' && return ;; # a model must not share the product's mistakes
    test/*) echo '*' && return ;;
    src/cli/*) below=$own ;;
    src/preload/*) below=src/ucp/protection ;;
    src/ucp/transports.cc) below='src/@(common|ucp_ft|uct_*)' ;;
    src/ucp/*) below='src/@(common|ucp_ft)' ;;
    src/uct_mlx5/queue/*) own=src/uct_mlx5/queue below=$own ;;
    src/uct_mlx5/*) below='src/@(common|uct_verbs)' ;;
    src/@(common|ucp_ft|uct_verbs|uct_tcp|uct_shm)/*) below=src/common ;;
    *) return 1 ;;
  esac
  echo "@(include|$own|$below)/*"
}

# Sets 'header' to the project's file that the compiler would take. Fails for any other.
resolve() { # FILE NAME
  for header in {"${1%/*}",src,include,test}/"$2"; do
    [[ -f $header ]] || continue
    [[ $header != *./* ]] || header=$(realpath --relative-to . "$header")
    return 0
  done
  return 1
}

status=0 previous=
while IFS=: read -r file line name; do
  if [[ $file != "$previous" ]] && ! allowed=$(allowed_in "$file"); then
    echo "$file: its folder is in no layer" && status=1 allowed='*'
  fi
  previous=$file
  # shellcheck disable=SC2053 # It is a pattern.
  if resolve "$file" "$name" && [[ $header != $allowed ]]; then
    echo "$file:$line: its layer may not include $header" && status=1
  fi
done < <(grep -rnE --include='*.'{c,cc,h} '^\s*#\s*include' @(include|src|examples|test) |
  sed -E 's/\s*#\s*include\s*["<]([^">]*).*/\1/')

[[ -n $previous ]] || { echo "no source file was found in $1" && status=1; }
exit "$status"
