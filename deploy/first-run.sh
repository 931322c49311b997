#!/bin/sh
# Makes keys and Grafana's password in FOLDER, one subfolder for each reader. It keeps what exists.
set -eu
folder=${1:?usage: first-run.sh FOLDER}
umask 027
mkdir -p "$folder/server/clients" "$folder/client" "$folder/grafana"

# The server's secret is copied last, so a run that was cut short is done again in full.
if [ ! -s "$folder/server/server.key_secret" ]; then
    scratch=$(mktemp -d)
    trap 'rm -r "$scratch"' EXIT
    exod keygen --dir "$scratch" > /dev/null
    cp "$scratch/server.key" "$scratch/client.key_secret" "$folder/client/"
    cp "$scratch/clients/client.key" "$folder/server/clients/"
    cp "$scratch/server.key_secret" "$folder/server/"
fi

for name in password secret-key; do
    [ -s "$folder/grafana/$name" ] || head -c 18 /dev/urandom | base64 > "$folder/grafana/$name"
done
