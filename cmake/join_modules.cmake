# Concatenates the JavaScript modules in the list INPUT into the script OUTPUT. Imports and exports are removed, so the
# modules share one top-level scope. This keeps Node.js out of the build.
set(joined "")
foreach(path IN LISTS INPUT)
  file(READ "${path}" text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(REGEX REPLACE "\nexport " "\n" text "${text}")
  string(APPEND joined "${text}")
endforeach()
file(WRITE "${OUTPUT}" "${joined}")
