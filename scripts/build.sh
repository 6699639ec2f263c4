#!/bin/sh
# Compiles to dist/, with the shell scripts beside their code. The programs, the console's script and the workflows are bundled.
set -eu
cd "$(dirname "$0")/.."
node_modules/.bin/tsc
find activities bench lab workers -name '*.sh' | while read -r script; do
  mkdir -p "dist/${script%/*}"
  cp "$script" "dist/$script"
done
node_modules/.bin/tsc --project console/browser
node_modules/.bin/esbuild console/browser/main.ts --bundle --minify --format=esm --target=es2022 --log-level=warning \
  --outfile=dist/console/browser.js
node dist/scripts/bundle-programs.js
chmod +x dist/cli/main.js
node dist/workers/bundle.js
