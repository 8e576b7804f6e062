#!/usr/bin/env bash
# Writes the stack's passwords and keys to secrets/, or to the given folder. Existing ones stay.
set -euo pipefail
folder=${1:-$(dirname "$0")/secrets}
mkdir -p "$folder"
# The containers' users must be able to read the files, so it is the folder that keeps others out.
chmod 700 "$folder"
cd "$folder"

for name in database_password broker_password admin_password api_key jwt_key; do
    [ -s $name ] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >$name
done
[ -s fernet_key ] || head -c 32 /dev/urandom | base64 | tr '+/' '-_' >fernet_key
for name in host_key user_key; do
    [ -s $name ] || ssh-keygen -q -t ed25519 -N '' -C benchgrid -f $name
done
chmod 644 ./*
echo "Log in as admin, with the password in $folder/admin_password"
