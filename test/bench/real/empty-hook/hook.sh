# The floor of a container hook: a bash script that answers as little as the runner accepts, and runs nothing.
IFS= read -rN 8000000 request || true
if [[ $request =~ \"prepare_job\" && $request =~ \"responseFile\":\ ?\"([^\"]*)\" ]]; then
  echo '{"isAlpine": false}' >"${BASH_REMATCH[1]}"
fi
