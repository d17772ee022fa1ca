# Waits for the server, and makes the namespace if it is missing.
for _ in $(seq 60); do
  temporal operator namespace describe -n default >/dev/null 2>&1 && exit 0
  temporal operator namespace create -n default --retention 3650d || sleep 2
done
exit 1
