# Completion for finalize and report. The candidates are parsed from the tools' -help output.
# shellcheck shell=bash

# The options in -help's table, then the perf-compatible options, which -help lists with two dashes.
_afterprof_list_options() {
    "$1" -help | sed -nE 's/^  (-., )?(-[a-z][a-z-]*).*/\2/p; /^  --/p'
}

_afterprof() {
    local tool=$1 current_word=$2 option=${3/#--/-} candidates=
    case $option in
    -group-by | -sort) candidates=$("$tool" '-group-by=?' 2>/dev/null | tail -n +2) ;;
    -report | -R) candidates=$("$tool" -help | awk '/^Reports:/, /^$/ {if (/^ /) print $1}') ;;
    -*) candidates=$("$tool" -help | awk -v option="$option" '$1 == option && $2 ~ /\|/ {gsub(/\|/, " ", $2); print $2}') ;;
    esac
    case $current_word in
    --*) candidates=$(_afterprof_list_options "$tool" | sed 's/^-/--/') ;;
    -*) candidates=$(_afterprof_list_options "$tool") ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$current_word")
}
complete -o default -F _afterprof finalize report
