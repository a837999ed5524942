#compdef finalize report
# The candidates are parsed from the tools' -help output.
local tool=$words[1] help=$($words[1] -help) option=${words[CURRENT-1]/#--/-} choices
case $option in
-group-by | -sort) choices=$($tool '-group-by=?' 2>/dev/null | tail -n +2) ;;
-report | -R) choices=$(awk '/^Reports:/, /^$/ {if (/^ /) print $1}' <<<$help) ;;
-*) choices=$(awk -v option=$option '$1 == option && $2 ~ /\|/ {gsub(/\|/, " ", $2); print $2}' <<<$help) ;;
esac
# The options in -help's table, then the perf-compatible options, which -help lists with two dashes.
[[ $PREFIX != -* ]] || choices=$(sed -nE 's/^  (-., )?(-[a-z][a-z-]*).*/\2/p; /^  --/p' <<<$help)
[[ $PREFIX != --* ]] || choices=$(sed 's/^-/--/' <<<$choices)
if [[ -n $choices ]]; then compadd -- ${=choices}; else _files; fi
