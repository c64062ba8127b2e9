#!/bin/sh
# Batchyard's launcher. It runs a plain program under the BOINC client, in a slot of the client's.
#
# Its orders are words between commas, in its one argument or else in the file "orders". A word is
# a letter and a value, in which every doubtful byte is written \0ooo. launcher.py has the letters.
#
# The launcher watches the client. It runs itself again, in a session of its own, for each of the
# two steps that take time: "run" and "gather".

set -f
LC_ALL=C
export LC_ALL
slot=$PWD

fail() {
    printf 'batchyard: %s\n' "$1" >&2
    exit 125
}

# ---- Orders

# Sets $path to the file that the client's link $1 stands for.
resolve() {
    path=$slot/$1
    IFS= read -r link < "$path"
    link=${link#<soft_link>}
    path=$slot/${link%</soft_link>*}
}

# Sets $value to what the word $1 says.
decode() {
    value=${1#?}
    case $value in *\\*)
        value=$(printf '%b.' "$value")
        value=${value%.}
    esac
}

# Sets $words, which has nothing in it that the shell would take for more than a space.
read_orders() {
    if [ -z "$1" ]; then
        resolve orders
        set -- "$(cat "$path")"
    fi
    words=$(printf '%s\n' "$1" | tr , ' ') || fail "The job's orders cannot be read."
}

# ---- The step "run"

# The launcher exits with 0 when the job fails, since a client that sees a failure stays away for
# up to four hours. The server reads how the job ended in the first line of stderr.
cannot_start() {
    printf 'batchyard-not-started: %s\n' "$1" > "$slot/ending"
    exit 1
}

lay_out() {
    rm -rf job tmp
    mkdir job tmp && cd job || return
    count=0
    for word in $words; do
        decode "$word"
        case $word in
        d*) mkdir -p "./$value" || return ;;
        [fx]*)
            resolve "f$count"
            count=$((count + 1))
            cp "$path" "./$value" || return
            case $word in x*) chmod 755 "./$value" ;; *) chmod 644 "./$value" ;; esac || return
        esac
    done
}

# Prints the client's setting $1 for this job.
setting() {
    sed -n "s|^ *<$1>\(.*\)</$1>.*|\1|p" "$slot/init_data.xml" 2> /dev/null
}

run() {
    lay_out || exit
    set -- "PATH=$PATH" "HOME=$slot/tmp" "TMPDIR=$slot/tmp" "BATCHYARD_PROGRESS=$slot/progress"
    gpu=$(setting gpu_type)
    [ -z "$gpu" ] || set -- "$@" "BATCHYARD_GPU=$(setting gpu_device_num)"
    [ "$gpu" != NVIDIA ] || set -- "$@" "CUDA_VISIBLE_DEVICES=$(setting gpu_device_num)"
    for word in $words; do
        case $word in
        e*) decode "$word" && set -- "$@" "$value" ;;
        c*)
            decode "$word"
            command -v -- "$value" > /dev/null || cannot_start "$value: No such file or directory"
            # env would take a program with = in its name for one more variable.
            set -- "$@" /bin/sh -c 'exec "$@"' batchyard "$value" ;;
        a*) decode "$word" && set -- "$@" "$value" ;;
        esac
    done
    : > "$slot/started" || exit
    exec env -i "$@" > "$slot/out.log" 2> "$slot/err.log"
}

# ---- The step "gather"

# Whether the glob $2 matches the path $1, or a folder that holds it. Each part ends in a slash.
matches() {
    [ -n "$2" ] || return 0
    [ -n "$1" ] || return 1
    case ${2%%/*} in
    '') ;;
    '**') matches "$1" "${2#*/}" || matches "${1#*/}" "$2" ;;
    *) case ${1%%/*} in ${2%%/*}) matches "${1#*/}" "${2#*/}" ;; *) false ;; esac ;;
    esac
}

# Whether the file $1 is an input that the job has left as it was.
is_untouched() {
    case $inputs in *"//$1//"*) ;; *) return 1 ;; esac
    number=${inputs#*"//$1//"}
    resolve "f${number%%:*}"
    cmp -s "$path" "./$1"
}

# Whether the file $1 is an output. The other arguments are patterns.
is_output() {
    file=$1
    shift
    for pattern do
        case $pattern in
        *[*?[]*)
            { [ "$file" = "$pattern" ] || matches "$file/" "$pattern/"; } &&
                ! is_untouched "$file" && return ;;
        *) case $file/ in "${pattern%/}"/*) return ;; esac ;;
        esac
    done
    return 1
}

size_of() {
    size=$(wc -c < "$1") && size=$((size))
}

add_log() {
    [ -s "$slot/$1.log" ] || return 0
    size_of "$slot/$1.log" || return
    kept=$((size < max_log ? size : max_log))
    printf 'std%s %s %s\n' "$1" "$kept" $((size - kept)) && tail -c "$kept" "$slot/$1.log"
}

# The bundle ends at the first output that the server will refuse, with only that one's heading.
add_outputs() {
    chmod -R u+rX . 2> /dev/null
    find . -type f -print0 | tr '\n\0' '\1\n' > "$slot/listing" || return
    while IFS= read -r name; do
        name=${name#./}
        is_output "$name" "$@" || continue
        if [ -x "./$name" ]; then kind=program; else kind=file; fi
        case $name in *[[:cntrl:]]*) size=0 max_files=0 ;; *) size_of "./$name" || return ;; esac
        printf '%s %s %s\n' "$kind" "$size" "$name" || return
        max_bytes=$((max_bytes - size)) max_files=$((max_files - 1))
        [ "$max_bytes" -ge 0 ] && [ "$max_files" -ge 0 ] || return 0
        cat "./$name" || return
    done < "$slot/listing"
}

gather() {
    count=0 inputs=
    set --
    for word in $words; do
        decode "$word"
        case $word in
        [fx]*) inputs="$inputs//$value//$count:" count=$((count + 1)) ;;
        o*) set -- "$@" "$value" ;;
        b*) max_bytes=$value ;;
        n*) max_files=$value ;;
        l*) max_log=$value ;;
        esac
    done
    add_log out && add_log err || exit
    [ -e ending ] || [ $# = 0 ] || ! cd job || add_outputs "$@"
}

# ---- Watching a step

# Prints the ids of the step's processes, with those that have left its group, or their CPU time.
family() {
    ps -A -o pid= -o ppid= -o pgid= -o time= 2> /dev/null | awk -v step="$step" -v want="$1" '
        { parent[$1] = $2; time[$1] = $4; if ($1 == step || $3 == step) ours[$1] = 1 }
        END {
            do {
                more = 0
                for (pid in parent) if (!(pid in ours) && (parent[pid] in ours)) more = ours[pid] = 1
            } while (more)
            for (pid in ours) {
                if (want == "ids") print pid
                n = split(time[pid], part, "[-:]")
                seconds += part[n] + 60 * part[n - 1] + 3600 * part[n - 2] + 86400 * part[n - 3]
            }
            if (want == "seconds") print seconds + 0
        }'
}

signal() {
    [ -n "$step" ] || return 0
    [ "$1" = CONT ] || kill -s STOP -- "-$step" 2> /dev/null # So that none is born unseen.
    kill -s "$1" -- "-$step" $(family ids) 2> /dev/null
}

# Writes $2 at the byte $1 of the memory that is shared with the client.
poke() {
    printf "$2" | dd of=boinc_mmap_file bs=1 seek="$1" conv=notrunc 2> /dev/null
}

# A channel has 1,024 bytes, and its first says whether a message waits. Channel 5 is for status.
tell_status() {
    fraction=$(tail -c 64 progress 2> /dev/null |
        awk 'NF { last = $NF + 0 } END { print (last >= 0 && last <= 1 ? last + 0 : 0) }')
    status="<current_cpu_time>$1</current_cpu_time><fraction_done>$fraction</fraction_done>"
    poke 5121 "$status\\000" && poke 5120 '\001'
}

obey() {
    message=$(dd if=boinc_mmap_file bs=16 count=1 2> /dev/null | tr '\0' ' ')
    case $message in '' | ' '*) return ;; esac
    poke 0 '\000'
    case $message in
    ?'<suspend/>'*) suspended=1 && signal STOP ;;
    ?'<resume/>'*) suspended= && signal CONT ;;
    ?'<quit/>'*) exit 0 ;; # With no finish file, the client starts the job again later.
    ?'<abort/>'*) tell_errors && exit 194 ;;
    esac
}

has_client() {
    if [ -r "/proc/$$/stat" ]; then
        read -r stat < "/proc/$$/stat"
        set -- ${stat##*)}
    else
        set -- state $(ps -o ppid= -p $$)
    fi
    [ "${2:-$PPID}" = "$PPID" ]
}

# The end of the job's stderr, without what would end the client's report early.
tell_errors() {
    tail -c 8192 err.log 2> /dev/null | tr -d '\0' | sed 's/]]>/]] >/g' >&2
    return 0
}

# Runs the step $1, and returns its status once nothing of it is left. Its errors go to "notes".
watch() {
    if command -v setsid > /dev/null; then
        setsid /bin/sh "$0" "--$1" "$orders" < /dev/null 2> notes &
    else
        set -m
        /bin/sh "$0" "--$1" "$orders" < /dev/null 2> notes &
        set +m
    fi
    step=$!
    # Nothing is ever written to this pipe. It closes when the launcher ends, however that comes.
    rm -f lifeline && mkfifo lifeline || fail "The slot cannot hold a pipe."
    (trap '' HUP INT TERM && read -r _ < lifeline; signal KILL) &
    guardian=$!
    exec 3> lifeline

    ticks=0
    while kill -0 "$step" 2> /dev/null; do
        has_client || exit 0
        obey
        ticks=$((ticks + 1))
        [ "$1$suspended$((ticks % 20))" != run8 ] || tell_status "$(family seconds)"
        if [ "$ticks" -lt 6 ]; then sleep 0.05; else sleep 0.2; fi 2> /dev/null || sleep 1
    done
    wait "$step" 2> /dev/null
    code=$?
    signal KILL
    step=
    kill -s KILL "$guardian"
    wait "$guardian" 2> /dev/null
    exec 3>&-
    return "$code"
}

launch() {
    orders=$1 step= suspended=
    trap 'signal KILL' EXIT
    rm -f boinc_finish_called bundle started ending progress out.log err.log
    : > stderr.txt

    watch run
    code=$?
    if [ -e started ] && [ "$code" != 0 ]; then
        printf 'batchyard-exit: %s\n' "$code" > ending || fail "The disk is full."
    elif [ ! -e started ] && [ ! -s ending ]; then
        fail "The job's files cannot be laid out. $(cat notes)"
    fi
    watch gather > bundle || fail "The job's outputs cannot be packed. $(cat notes)"
    [ -s bundle ] || rm bundle
    [ ! -e ending ] || cat ending >> stderr.txt || fail "The disk is full."
    : > boinc_finish_called
}

case $1 in
--run) read_orders "$2" && run ;;
--gather) read_orders "$2" && gather ;;
*) launch "$1" ;;
esac
