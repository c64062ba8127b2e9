# The first process in a sandbox. Its standard input is the job's error log, and its standard error
# leads to the agent: a shell's note of a signal is all that tells SIGKILL from `exit 137`.
# A command that was too long for bubblewrap is set by a file beside this one.
# A link there leads to the command's standard input, if it has any.
[ $# -gt 0 ] || . "$0-command"
if [ -L "$0-input" ]; then
    (exec "$@" 2>&0 <"$0-input")
else
    (exec "$@" 2>&0 </dev/null)
fi
exit
