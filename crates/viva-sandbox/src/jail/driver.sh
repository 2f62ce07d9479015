# shellcheck shell=bash
# Runs inside the jail, and only there. Calls of `make_path` and `step` follow these definitions.
ulimit -v 262144 -u 48 -n 256 -c 0
mark=$1 seconds=$2

sudo() { "$@"; }
export -f sudo

make_path() {
  if [[ $1 == */ ]]; then mkdir -p -- "$1"; else mkdir -p -- "${1%/*}/" && printf %s "$2" >"$1"; fi 2>/dev/null
}

# Each path with its type, mode and checksum.
snapshot() {
  printf '\n%s\n' "$mark"
  find / -xdev \( -path /usr -o -path /proc -o -path /dev \) -prune -o ! -type l -printf '%y %m %p\n' 2>/dev/null | head -n 20000
  printf '\n%s\n' "$mark"
  find / -xdev \( -path /usr -o -path /proc -o -path /dev \) -prune -o -type f -exec cksum {} + 2>/dev/null | head -n 20000
}

# A command starts where the last one ended.
step() {
  printf '\n%s\n' "$mark"
  # shellcheck disable=SC2016
  local run='cd -- "$1" 2>/dev/null; eval "$2"; printf "\nexit status %s\n" $?; pwd >&3'
  folder=$({ timeout -s KILL "$seconds" bash -c "$run" bash "${folder:-$HOME}" "$1" </dev/null 2>&1 | head -c 4096 >&4; } 3>&1)
} 4>&1
