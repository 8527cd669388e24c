# shellcheck shell=sh disable=SC2154
# Runs in the board's shell, after ssh_link.cc has set tag, parent, size, digest and flag. It needs
# only dd, wc, id, ls, mkdir, chmod, mv and rm. It never returns, since what follows it on standard
# input is not for the shell.

say() {
  printf '%s %s\n' "$tag" "$*"
}

# Of a program's complaint, only the cause at the end of its first line is kept.
give_up() {
  cause=${2%%"
"*}
  say refused "$1${cause:+: }${cause##*: }; $3"
  exit 1
}

refuse() {
  give_up "$1" "${2-}" "name another directory for the agent with --agent-dir"
}

# Once the directory has passed, no other user can have put a file in it.
enter_private_directory() {
  [ -d "$directory" ] || problem=$(umask 077 && mkdir -p "$directory" 2>&1) ||
    refuse "cannot make $directory" "$problem"
  # A link shows in where cd has led. Asked about beforehand, it could be put there in between.
  above=$(cd "$parent" 2>/dev/null && pwd -P)
  { cd "$directory" 2>/dev/null && [ "$(pwd -P)" = "${above%/}/${directory##*/}" ]; } ||
    refuse "$directory is not this user's own"
  # shellcheck disable=SC3067 # BusyBox, dash and bash all have -O
  [ -O . ] || refuse "$directory is not this user's own"
  case $(ls -ld .) in
    d????-??-*) ;;
    *) refuse "other users can write to $directory" ;;
  esac
}

# Without sha256sum the name vouches for the bytes: a file gets it only once it is whole.
is_whole() {
  [ -f "$1" ] && [ "$(wc -c <"$1")" -eq "$size" ] || return 1
  sum=$(sha256sum "$1" 2>/dev/null) || return 0
  [ "${sum%% *}" = "$digest" ]
}

# Hashing costs a slow board more than all the rest of a start. So a file that has passed gets an
# old time, and is hashed again only after a write has changed that, or after a reboot.
note_check() {
  { echo "$boot $name" >.checked && touch -t 200101010000 "$name" .checked; } 2>/dev/null ||
    rm -f .checked
}

# shellcheck disable=SC3013 # BusyBox, dash and bash all have -nt and -ot
was_checked() {
  { read -r checked <.checked; } 2>/dev/null && [ -n "$boot" ] && [ "$checked" = "$boot $name" ] &&
    [ -f "$name" ] && ! [ "$name" -nt .checked ] && ! [ "$name" -ot .checked ]
}

# Not every head has -c. dd counts a short read as a block, so it may take several turns. The
# empty line after each tells the host that the link is alive.
receive() {
  have=0
  while [ "$have" -lt "$size" ]; do
    blocks=$(((size - have + 4095) / 4096))
    problem=$(dd bs=4096 count=$((blocks < 32 ? blocks : 32)) 2>&1 >>"$1") ||
      refuse "cannot write to $directory" "$problem"
    had=$have
    have=$(wc -c <"$1")
    [ "$have" -gt "$had" ] || exit 1
    echo
  done
}

upload() {
  part=upload.$$
  trap 'rm -f "$part"' EXIT
  trap 'exit 1' HUP PIPE TERM
  for old in flameagent-*; do [ "$old" = "$name" ] || rm -f "$old"; done
  problem=$({ true >"$part" && chmod 700 "$part"; } 2>&1) ||
    refuse "cannot write to $directory" "$problem"
  say send
  receive "$part"
  is_whole "$part" || refuse "the agent arrived damaged in $directory"
  check_that_it_runs "$part"
  mv -f "$part" "$name"
  trap - EXIT HUP PIPE TERM
}

check_that_it_runs() {
  problem=$("./$1" --version 2>&1 </dev/null) && return
  case $?:$problem in
    *"format error"*) ;;
    126:*) refuse "cannot run the agent in $directory, which may be mounted noexec" "$problem" ;;
  esac
  give_up "the agent does not run there" "$problem" \
    "docs/install.md says what it needs of a board, and how to build one with the board's SDK"
}

home=$PWD
case $parent in
  /*) ;;
  \~ | \~/*) parent=$home${parent#?} ;;
  *) parent=$home/$parent ;;
esac
directory=${parent%/}/flamehost-$(id -u)
name=flameagent-$digest

enter_private_directory
{ read -r boot </proc/sys/kernel/random/boot_id; } 2>/dev/null || boot=
if was_checked; then
  check_that_it_runs "$name"
else
  if is_whole "$name"; then check_that_it_runs "$name"; else upload; fi
  note_check
fi

# Through the descriptor, since whoever can write above the directory could swap it for another.
exec 3<.
cd "$home" || cd / || exit 1
# Tells the network probe where to listen, and for whom.
export FLAME_SSH_CONNECTION="${SSH_CONNECTION-}"
say ready
exec "/proc/self/fd/3/$name" "$flag"
