#!/usr/bin/env bash
# What 'ucxft run' hands to a program, and to the ranks on another host.
# shellcheck disable=SC2016 # The variables in single quotes are for the program to expand.
set -euo pipefail

# shellcheck source=test/mpi/run_support.sh
source "$(dirname "$0")/run_support.sh"

users_library=$job_dir/users.so
cp "$(ldd "$ucxft" | awk '/libgcc_s/ { print $3 }')" "$users_library"

expect "version" 0 'ucxft [0-9]*.*.*' "$ucxft" --version
expect "help" 0 '*run*' "$ucxft" --help
expect "help for run" 0 '*COMMAND*' "$ucxft" run --help
expect "no subcommand" 125 '*subcommand*' "$ucxft"
expect "no command" 125 '*COMMAND*' "$ucxft" run --
expect "unknown option" 125 '*--fast*' "$ucxft" run --fast true
expect "not a number of paths" 125 '*--require-paths*' "$ucxft" run --require-paths two true
expect "too many paths" 125 '*--require-paths*' "$ucxft" run --require-paths=17 true
for typed in ' 2 :2' Auto:0 010:10; do
  UCX_FAILOVER_REQUIRE_PATHS=${typed%:*} expect "paths typed as '${typed%:*}'" 0 "${typed#*:}" \
    "$ucxft" run printenv UCX_FAILOVER_REQUIRE_PATHS
done
for typed in 17 two '1 2' -1; do
  export UCX_FAILOVER_REQUIRE_PATHS=$typed
  expect "the command refuses '$typed' paths" 125 "*REQUIRE_PATHS*'$typed'" "$ucxft" run true
  expect "and so does the library" '*' "*REQUIRE_PATHS: '$typed'*" env LD_PRELOAD="$library" ucx_info -p -u t
done
expect "the option wins" 0 0 "$ucxft" run --require-paths 0 printenv UCX_FAILOVER_REQUIRE_PATHS
unset UCX_FAILOVER_REQUIRE_PATHS
expect "options, and then the program's" 0 '<-q><--require-paths>' \
  "$ucxft" run -q --require-paths 2 printf '<%s>' -q --require-paths
expect "unknown program" 127 "*'no-such-program'*" "$ucxft" run no-such-program
expect "not a program" 126 "*'/etc/hosts'*" "$ucxft" run /etc/hosts

expect "exit status" 7 '' "$ucxft" run -- sh -c 'exit 7'
expect "same process, so signals arrive" 0 '' \
  sh -c 'exec "$0" run sh -c "test \$\$ = $$"' "$ucxft"
expect "arguments" 0 '<--help><--><><a b><++><\[x,y\]><-x><LD_PRELOAD=z>' \
  "$ucxft" run printf '<%s>' --help -- '' 'a b' ++ '[x,y]' -x LD_PRELOAD=z

expect "preload" 0 "$library" "$ucxft" run printenv LD_PRELOAD
expect "preload once" 0 "$library" "$ucxft" run "$ucxft" run printenv LD_PRELOAD
expect "no other ucxft" 0 "*$users_library:$library" \
  env LD_PRELOAD="/mistyped/libucxft.so $users_library" "$ucxft" run printenv LD_PRELOAD
ln -s "$ucxft" "$job_dir/link"
expect "through a link" 0 "$library" "$job_dir/link" run printenv LD_PRELOAD
expect "the user's choice stays" 0 ob1 env OMPI_MCA_pml=ob1 "$ucxft" run printenv OMPI_MCA_pml
MPIR_PARAM_COREDUMP_ON_ABORT=0 expect "the user's wish for cores stays" 0 0 \
  "$ucxft" run printenv MPIR_CVAR_COREDUMP_ON_ABORT
expect "ours does not pass for one" 1 '' "$ucxft" run "$ucxft" run printenv MPIR_CVAR_COREDUMP_ON_ABORT
install_at "$job_dir/a b"
expect "a path that cannot be preloaded" 125 '*space*' "$job_dir/a b/bin/ucxft" run true
install_at "$job_dir/bare"
rm "$job_dir/bare/lib/libucxft.so"
expect "no library" 125 "*$job_dir/bare/lib/libucxft.so*" "$job_dir/bare/bin/ucxft" run true

mkdir -p "$job_dir/prefix/libexec/ucxft"
ln -s "$(type -P echo)" "$job_dir/prefix/libexec/ucxft/ucxft-inspect"
expect "doctor's arguments" 0 'doctor --help -- a' "$ucxft" doctor --help -- a

# All that a library could do to a shell, but for its own mapping.
footprint='grep -E "^(Threads|Sig(Cgt|Ign))" /proc/$$/status; ls /proc/$$/fd
  awk "\$6 ~ /^\// && \$6 != \"$0\" { print \$2, \$6 }" /proc/$$/maps | sort'
expect "inert in a shell" 0 "$(sh -c "$footprint" "$library" 2>&1 </dev/null)" \
  "$ucxft" run sh -c "$footprint" "$library"
exported() { nm -D --defined-only "$1" | grep -oE '\b(ucp|ucxft)_\w+' | grep -v _private_; }
expect "every entry point" 0 "$(exported "$UCXFT_BUILD/lib/libucxft.so")" exported "$library"

# A launcher that shows what it was given.
mkdir "$job_dir/fake"
printf '#!/bin/sh\nprintf "<%%s>" "$@"\n' | tee "$job_dir/fake/"{mpirun,srun} >/dev/null
chmod +x "$job_dir/fake/"*
shown() { "$ucxft" run "$job_dir/fake/$1" "${@:2}"; }
expect "only the launcher's -x is amended" 0 \
  "<--mca><a><b><--bind-to><core><-x><LD_PRELOAD=a:$library><app><-x><LD_PRELOAD=b><-genvnone>\
<:><-x><LD_PRELOAD=c:$library><-v></bin/sh><-x><LD_PRELOAD=d>" \
  shown mpirun --mca a b --bind-to core -x LD_PRELOAD=a app -x LD_PRELOAD=b -genvnone \
  : -x LD_PRELOAD=c -v /bin/sh -x LD_PRELOAD=d
expect "only srun's --export is amended" 0 \
  "<-n2><--export><ALL,LD_PRELOAD=a:$library><app><--export=NONE>" \
  shown srun -n2 --export ALL,LD_PRELOAD=a app --export=NONE
expect "a program in PATH keeps its arguments" 0 '<-l><cat><--export=csv><data>' \
  shown srun -l cat --export=csv data
expect "also after -n2" 0 '<-n2><app><--export=csv><./data>' shown srun -n2 app --export=csv ./data
expect "a value that names a program" 0 '<-J><test><--export=A,*LD_PRELOAD*><./app>' \
  shown srun -J test --export=A ./app

# With "${report[@]}" NAME... as their program, ranks on h1 print those variables on one line.
report=(sh -c 'test "$(uname -n)" != h1 || printenv "$@" | paste -sd "|"' report)

test_open_mpi() { # MPIRUN
  echo "With $1"
  expect "settings on another host" 0 "$library|ucx|any|any|ucx,sm" launch "$1" -n 2 "${report[@]}" \
    LD_PRELOAD OMPI_MCA_pml OMPI_MCA_opal_common_ucx_{tls,devices} OMPI_MCA_osc
  LD_PRELOAD=$users_library UCX_A='a; b,c' MPI_UCX_B=b OTHER=x \
    expect "the user's preload, UCX's variables and no others" 0 "$users_library:$library|a; b,c|b" \
    launch "$1" -n 2 "${report[@]}" LD_PRELOAD UCX_A MPI_UCX_B OTHER
  UCX_A=a OTHER=x expect "the user's -x" 0 "$users_library:$library|mine|x" \
    launch "$1" -x "LD_PRELOAD=$users_library" -x UCX_A=mine -x OTHER -n 2 "${report[@]}" \
    LD_PRELOAD UCX_A OTHER
  UCX_A=a OTHER=x OMPI_MCA_mca_base_env_list=OTHER expect "the user's list" 0 'a|x' \
    launch "$1" -n 2 "${report[@]}" UCX_A OTHER
  UCX_A=a expect "the second program of an MPMD job, from a script" 0 "$library|a" \
    launch sh -c '"$@"' script "$1" -n 1 -H h0 true : -n 1 -H h1 "${report[@]}" LD_PRELOAD UCX_A
  expect "a program in the working directory" 0 '<a b>' \
    launch "$1" -n 1 -H h1 -wdir "$job_dir/fake" shows 'a b'
  expect "a rank's exit status" 7 '*' launch "$1" -n 1 -H h1 sh -c 'exit 7'
}

cp "$job_dir/fake/"{mpirun,shows}
test_open_mpi mpirun
if [[ $(mpirun --version) == *' 4.'* ]]; then
  echo "skipped: Open MPI 5 is not installed"
else
  expect "a variable that a script sets" 0 late \
    launch sh -c 'UCX_A=late mpirun -n 2 "$@"' script "${report[@]}" UCX_A
  if [[ $(/usr/bin/mpirun.openmpi --version 2>&1) == *' 4.'* ]]; then
    PATH=$root/contrib:/usr/bin:/bin test_open_mpi /usr/bin/mpirun.openmpi
  else
    echo "skipped: Open MPI 4 is not installed"
  fi
fi

expect "the user's -genv" 0 "$users_library:$library" \
  launch "$mpich_launcher" -genv LD_PRELOAD "$users_library" -n 2 "${report[@]}" LD_PRELOAD
export UCX_A='a; b,c' UCX_B=b OTHER=x LISTED=y
for option in -genvnone -envnone; do
  expect "$option" 0 "$library|a; b,c|mine" \
    launch "$mpich_launcher" -genv UCX_B mine "$option" -n 2 "${report[@]}" LD_PRELOAD UCX_A UCX_B OTHER
done
for option in -genvlist -envlist; do
  expect "$option" 0 "$library|b|y" \
    launch "$mpich_launcher" "$option" LISTED -n 2 "${report[@]}" LD_PRELOAD UCX_B LISTED OTHER
done
HYDRA_ENV=none expect HYDRA_ENV 0 "$library|b" \
  launch "$mpich_launcher" -n 2 "${report[@]}" LD_PRELOAD UCX_B OTHER

((failures == 0))
