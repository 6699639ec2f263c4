#!/bin/sh
# Gives ssh a key's passphrase. Any other question goes unanswered, since wrong PINs lock a hardware key.
case $1 in
  'Enter passphrase for '*) exec cat "${0%/*}/passphrase" ;;
  *) exit 1 ;;
esac
