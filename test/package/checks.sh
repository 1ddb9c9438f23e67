# shellcheck shell=bash
# What an installed tree must do, wherever it lies. Source it inside 'testnet isolate'.

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=contrib/lib/common.sh
source "$here/../../contrib/lib/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod a+rx "$work"
export CC=gcc CXX=g++

skip() { echo "skipped: $*" && exit 77; }

quietly() { "$@" >"$work/output" 2>&1 || die "'$*' failed: $(<"$work/output")"; }

# Only these namespaces see it gone.
hide() { mount -t tmpfs tmpfs "$1"; } # DIRECTORY

unpack() { # TARBALL PREFIX
  mkdir "$2"
  tar --extract --file "$1" --directory "$2" --strip-components 1
}

# lib, lib64 or a multiarch one.
library_directory() { dirname "$(find "$1"/lib* -name libucxft.so)"; } # PREFIX

check_names_no_build() { # PREFIX BUILD_DIRECTORY
  local file
  while read -r file; do
    if readelf --dynamic "$file" >"$work/paths" 2>/dev/null; then
      ! grep -F "$2/" "$work/paths" || die "$file looks for libraries in the build tree"
    else
      ! grep -IF "$2/" "$file" || die "$file names the build tree"
    fi
  done < <(find "$1" -type f)
}

run_consumers() { # DIRECTORY
  quietly "$1/use_purge"
  quietly env UCX_TLS=self "$1/use_ucp"
  grep -q 'UCP context (ucxft' "$work/output" || die "use_ucp ran on stock UCX"
}

check_cmake_package() { # PREFIX
  quietly cmake -G Ninja -S "$here/consumer" -B "$work/by_cmake" \
    -Ducxft_DIR="$(library_directory "$1")/cmake/ucxft"
  quietly cmake --build "$work/by_cmake"
  run_consumers "$work/by_cmake"
  rm -r "$work/by_cmake"
}

check_pkg_config() { # PREFIX
  local libraries flags
  libraries=$(library_directory "$1")
  local -x PKG_CONFIG_PATH=$libraries/pkgconfig:$packages_prefix/lib/pkgconfig
  local runpath=-Wl,-rpath,$libraries:$packages_prefix/lib
  read -ra flags <<<"$(pkg-config --cflags --libs ucxft)"
  quietly gcc "$here/consumer/use_ucp.c" "${flags[@]}" "$runpath" -o "$work/use_ucp"
  read -ra flags <<<"$(pkg-config --cflags --libs ucxft-mlx5)"
  quietly g++ -std=c++20 "$here/consumer/use_purge.cc" "${flags[@]}" "$runpath" -o "$work/use_purge"
  run_consumers "$work"
}

# Each subcommand has a section, which names each of its options.
check_man_page() { # PREFIX
  local page subcommands subcommand section option
  page=$(sed 's/\\-/-/g' "$1/share/man/man1/ucxft.1")
  subcommands=$("$1/bin/ucxft" --help | sed -nE '/^subcommands:/I,$ s/^  ([a-z]+) .*/\1/p')
  grep -qx run <<<"$subcommands" || die "--help was not understood"
  for subcommand in $subcommands; do
    section=$(awk -v name="$subcommand" '/^\.S[SH] / { in_it = $0 ~ "^.SS .*ucxft " name "( |\"|$)" } in_it' <<<"$page")
    [[ -n $section ]] || die "the man page has no section on '$subcommand'"
    for option in $("$1/bin/ucxft" "$subcommand" --help | grep -E '^ {2,10}-' |
      grep -oE -- '--[a-z][a-z-]*'); do
      [[ $option == --help || $section == *"$option"* ]] ||
        die "the man page lacks $option of '$subcommand'"
    done
  done
}

# Through a link, as sites gather their modulefiles in one place.
check_modulefile() ( # PREFIX
  mkdir -p "$work/modules/ucxft"
  ln -sf "$1"/share/modulefiles/ucxft/* "$work/modules/ucxft"
  eval "$(MODULEPATH=$work/modules modulecmd bash load ucxft)"
  [[ $(command -v ucxft) == "$1/bin/ucxft" ]] || die "the module does not bring the command"
  [[ -f ${PKG_CONFIG_PATH%%:*}/ucxft.pc && -f ${MANPATH%%:*}/man1/ucxft.1 ]] ||
    die "the module's paths are wrong"
)

# Root becomes nobody, unless the checkout is closed to others or they may not make namespaces.
as_ordinary_user() { # COMMAND...
  local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=/dev/shm)
  if ((EUID == 0)) && "${nobody[@]}" "$root/contrib/testnet" isolate true 2>/dev/null; then
    echo "as the user nobody:"
    (cd / && "${nobody[@]}" "$@")
  else
    "$@"
  fi
}

# The MPI program is no part of the package. Call this before the build tree is hidden.
keep_mpi_program() { install -m 755 "$UCXFT_BUILD/bin/mpi_check" "$work"; }

check_job_survives_a_cut() { # PREFIX
  as_ordinary_user testnet run -- "$here/cut.sh" "$1" "$work/mpi_check"
}
