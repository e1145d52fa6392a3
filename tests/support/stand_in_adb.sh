#!/bin/sh
# Behaves as `adb [-s SERIAL] shell -T COMMAND...` does. It joins the words without quoting them, passes the
# three streams unchanged, and has the command's exit status: or 1 without a device, and 255 if that goes away.
# The folder $STAND_IN_ADB says what is attached:
#   phones   a serial on each line
#   old      the phone lacks the shell protocol of Android 7
#   hook     is sourced before the command runs
fail() { echo "$1" >&2; exit 1; }
serial=
if [ "$1" = -s ]; then serial=$2; shift 2; fi
[ "$1 $2" = "shell -T" ] || fail "adb: the stand-in lacks the command $1 $2"
shift 2
if [ -n "$serial" ]; then
  grep -qxF -- "$serial" "$STAND_IN_ADB/phones" || fail "adb: device '$serial' not found"
else
  case $(grep -c . "$STAND_IN_ADB/phones") in
    0) fail "adb: no devices/emulators found" ;;
    1) ;;
    *) fail "adb: more than one device/emulator" ;;
  esac
fi
[ -e "$STAND_IN_ADB/old" ] && fail "error: device only supports allocating a pty"
[ -e "$STAND_IN_ADB/hook" ] && . "$STAND_IN_ADB/hook"
cd /
PATH=$STAND_IN_ADB_PATH
setsid sh -c "$*" || exit # what runs on a phone does not die with the client
[ -s "$STAND_IN_ADB/phones" ] || exit 255
