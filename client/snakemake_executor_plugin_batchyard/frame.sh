# The start of every job's script. It keeps to bash 3.2, which is what macOS has.
set -e
exec 3>&2
TIMEFORMAT='%R %U %S'

# Only the standard output and error of a failed job are kept, so its log files go there.
show_logs() {
    for log in "${logs[@]}"; do
        if [ -f "./$log" ]; then
            printf '\n==> %s <==\n' "$log"
            tail -c 262144 "./$log"
        fi
    done >&3
}
trap '[ $? = 0 ] || show_logs' EXIT

# Steps that run side by side, of which the first to fail ends the job.
trap 'exit 1' USR1
beside() {
    (trap '[ $? = 0 ] || kill -USR1 $$' EXIT; "$1") &
}

# Batchyard takes neither links nor empty folders. A link may lead to another of the results.
keep() {
    for path in "$@"; do
        if [ -e "./$path" ] && [ -n "$(find "./$path" -type l)" ]; then
            cp -RL "./$path" "$results/$path"
        fi
    done
    for path in "$@"; do
        if [ -e "./$path" ] && [ ! -e "$results/$path" ]; then
            mv "./$path" "$results/$path"
        fi
        if [ -d "$results/$path" ]; then
            find "$results/$path" -type d -empty -exec touch "{}/$placeholder" \;
        fi
    done
}
