#!/bin/sh
# Roll back one change that Keel has not committed. It needs neither Keel nor a container runtime, and may be run again at
# any point. plan.sh, beside it, says what to restore.
#
# usage: sh /path/to/undo.sh now|boot|files [ROOT]
#
# The marker goes from `armed` to `committed`, which Keel does, or to `undoing` and then `undone`.
#
# While `roles-pending` exists, Keel has yet to run the reverts of the steps' roles. It runs this with `files` before them,
# and with `now` after them, when a second set of copies goes back over whatever they have written.
here=${0%/*} when=${1:-now} root=${2-}
export SYSTEMD_IGNORE_CHROOT=1 SYSTEMD_IN_CHROOT=0 LC_ALL=C
umask 077

exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_directory() { [ -d "$1" ] && [ ! -L "$1" ]; }
has_systemd() { [ -z "$root" ] && [ -d /run/systemd/system ]; }
noted() { [ -e "$here/$1" ]; }
note() { noted "$1" || { true >"$here/$1" && sync "$here"; }; }
change() { changed=yes && rm -f "$here"/unit-* && note changed; } # A unit that was restarted has not seen this.
fail() { failed=$1 && echo "cannot restore $1" >&2; }

# Succeed if no parent of the path is a link. None was at the backup, and one could lead out of the root.
is_direct() {
    parent=${1%/*}
    while [ -n "$parent" ]; do
        [ ! -L "$root$parent" ] || return 1
        parent=${parent%/*}
    done
}

# is_original FILE STATUS CONTENT: whether it has the type, mode, owner, size, and sha256 or target of the backup.
is_original() {
    [ "$(stat -c '%f %u %g %s' "$1")" = "$2" ] || return 1
    if [ -L "$1" ]; then [ "$(readlink "$1" && echo .)" = "$3
." ]; else [ "$(sha256sum <"$1")" = "$3  -" ]; fi
} 2>/dev/null

# lost PATH BACKUP HOW: fail for a backup that cannot be used, unless skip-lost exists.
lost() {
    noted skip-lost && return
    fail "$1, as its backup ${2#"$root"} is $3. Put it back, or touch ${here#"$root"}/skip-lost to go on without it"
}

replace() {
    if [ -d "$2" ]; then # A plain mv would move it inside.
        mv -fT "$1" "$2" 2>/dev/null && return
        rm -rf "$2" || return
    fi
    mv -f "$1" "$2"
}

has_rebooted() { noted booted || { read -r now </proc/sys/kernel/random/boot_id && [ "$now" != "$1" ]; }; } 2>/dev/null

# at_hand PATH STASH BOOT: whether the path's mount is there. BOOT is given for one that does not outlast that boot.
at_hand() {
    [ -d "$2" ] && return
    [ -n "$3" ] && has_rebooted "$3" && return 1
    while [ ! -d "$2" ] && [ "$when" = boot ] && has_systemd && [ "$waited" -lt 30 ]; do
        sleep 1
        waited=$((waited + 1))
    done
    [ -d "$2" ] && return
    lost "$1" "$2" "missing or not mounted"
    return 1
}

# file PATH COPY CTIME STATUS CONTENT: restore a file with one rename, since the copy is on the path's mount.
# A note is written first, to tell a copy that has been renamed from one that is lost.
file() {
    noted "file-${2##*/}" && ! exists "$2" && return
    if ! is_direct "$1"; then
        fail "$1"
    elif is_original "$root$1" "$4" "$5"; then # Its extended attributes may still differ.
        [ "$(stat -c %Z "$root$1")" != "$3" ] && is_original "$2" "$4" "$5" || return 0
        note "file-${2##*/}"
        replace "$2" "$root$1" && sync "$root${1%/*}/"
    elif is_original "$2" "$4" "$5"; then
        change
        note "file-${2##*/}"
        replace "$2" "$root$1" && sync "$root${1%/*}/" || fail "$1"
    else
        lost "$1" "$2" "damaged or gone"
    fi
}

# unrequire PATH: if that is a unit's file, remove its RequiredBy= links. A unit that requires a missing one cannot start.
unrequire() {
    [ "${1%/*}" = /etc/systemd/system ] || return 0
    for link in "$root${1%/*}"/*.requires/"${1##*/}"; do
        [ -L "$link" ] && [ "$(readlink "$link")" = "$1" ] && is_direct "${link#"$root"}" || continue
        rm -f "$link" && sync "${link%/*}/"
        rmdir "${link%/*}" 2>/dev/null
    done
}

absent() {
    is_direct "$1" && exists "$root$1" || return 0
    change
    unrequire "$1"
    rm -rf "$root$1" && sync "$root${1%/*}/" || fail "$1"
}

# parent PATH MODE OWNER LABEL NUMBER: a directory above the footprint. It is left alone unless the change removed it.
parent() {
    exists "$root$1" && ! noted "parent-$5" && return
    note "parent-$5"
    directory "$@"
}

# has_label DIRECTORY LABEL. The label is SELinux's, and is empty if that was off.
has_label() {
    [ -n "$2" ] && [ -e /sys/fs/selinux/enforce ] && command -v chcon >/dev/null || return 0
    [ "$(stat -c %C "$1")" = "$2" ]
}

# directory PATH MODE OWNER LABEL
directory() {
    is_direct "$1" || { fail "$1" && return; }
    is_directory "$root$1" && [ "$(stat -c '%a %u:%g' "$root$1")" = "$2 $3" ] && has_label "$root$1" "$4" && return
    change
    is_directory "$root$1" || { rm -f "$root$1" && mkdir "$root$1"; } || { fail "$1" && return; }
    has_label "$root$1" "$4" || chcon "$4" "$root$1" || fail "$1"
    chown "$3" "$root$1" && chmod "0000$2" "$root$1" && sync "$root$1" "$root${1%/*}/" || fail "$1"
}

# only PATH NAME...: remove whatever else is in a directory.
only() {
    folder=$1 && shift
    is_direct "$folder/" || return 0
    names=/$(IFS=/ && printf '%s/' "$*")
    for entry in "$root$folder"/* "$root$folder"/.[!.]* "$root$folder"/..?*; do
        case $names in *"/${entry##*/}/"*) ;; *) absent "$folder/${entry##*/}" ;; esac
    done
}

# made PATH: a parent that did not exist. It stays if others have put something in it.
made() {
    if [ -L "$root$1" ]; then absent "$1"; elif is_direct "$1"; then rmdir "$root$1" 2>/dev/null; fi
}

# litter DIRECTORY: remove the temporary files of a module that was killed in mid-write.
litter() { ! is_direct "$1/" || rm -f "$root$1"/.keel-????????????????-*.tmp; }

started_at() {
    read -r line <"/proc/$1/stat" || return
    # shellcheck disable=SC2086 # The fields after the process's name.
    set -- ${line##*) }
    [ "$1" != Z ] && echo "${20}"
} 2>/dev/null

# has_package_manager SESSION. To kill one would leave its database half written.
has_package_manager() {
    for status in /proc/[0-9]*/stat; do
        read -r line <"$status" || continue
        case $line in
            *" (apt"* | *" (dpkg"* | *dnf*") "* | *" (yum) "* | *" (rpm"* | *" ("[zZ]ypp* | *" (pacman) "* | *" (apk) "*) ;;
            *) continue ;;
        esac
        # shellcheck disable=SC2086 # The fields after the process's name.
        set -- "$1" ${line##*) }
        [ "$5" != "$1" ] || return 0
    done
    return 1
} 2>/dev/null

# Kill the config's leftover modules, so that none writes after the restore. A record is named PID-STARTTIME.json.
end_modules() {
    for record in "$here"/../../modules/*.json; do
        [ -f "$record" ] || continue
        read -r text <"$record"
        case $text in *"\"$config\""*) ;; *) continue ;; esac
        name=${record##*/} && name=${name%.json}
        has_package_manager "${name%-*}" && continue
        for _ in 1 2 3 4 5; do
            [ "$(started_at "${name%-*}")" = "${name#*-}" ] || break
            kill -9 "-${name%-*}"
            sleep 1
        done
    done
}

control() {
    if command -v timeout >/dev/null; then timeout "$patience" systemctl "$@"; else systemctl "$@"; fi
}

# unit NUMBER ACTION NAME. One that fails does not hold up the rest; Keel looks at each afterwards.
unit() {
    noted "unit-$1" && return
    if [ "$when" = boot ]; then # Only the earliest units have started, and waiting for one would hold up the boot.
        systemctl --no-block try-restart -- "$3"
    elif [ "$2" = stop ]; then
        control stop -- "$3"
        systemctl reset-failed -- "$3" 2>/dev/null
    else
        systemctl reset-failed -- "$3" 2>/dev/null # This clears the start limit too.
        { [ "$2" = reload ] && control reload -- "$3"; } || control restart -- "$3"
    fi
    note "unit-$1"
}

undo() {
    [ "$when" = boot ] && note booted
    [ "$when" != boot ] && has_systemd && end_modules
    failed='' changed='' waited=0
    restore_files
    noted roles-pending || restore_files_again
    [ -z "$failed" ] || return
    [ "$when" != files ] || exit 0
    if { [ -n "$changed" ] || noted changed; } && has_systemd; then
        systemctl daemon-reload
        restore_units
    fi
    mv "$here/undoing" "$here/undone" && sync "$here"
}

# The marker and the notes stay for Keel to read.
clean() {
    { noted undone && noted roles-pending; } || remove_copies || return
    [ -n "$service" ] || return 0
    units=$root/etc/systemd/system
    rm -f "$units/sysinit.target.wants/$service-boot.service" "$units/$service-boot.service" || return
    [ -z "$made_wants" ] || rmdir "$units/sysinit.target.wants" 2>/dev/null
    sync "$units" # Else a power cut could leave the unit without this script, and every boot would wait for it.
    if has_systemd && [ "$when" != boot ]; then
        noted changed && ! noted reloaded && systemctl daemon-reload && note reloaded
        systemctl stop "$service.timer" 2>/dev/null
        systemctl reset-failed "$service.service" "$service-boot.service" 2>/dev/null
    fi
    rm -f "$root/run/systemd/system/$service.timer" "$root/run/systemd/system/$service.service"
}

# plan.sh's first line ends with the sha256 of the rest.
is_whole() { read -r line && [ "$(sha256sum)" = "${line##* }  -" ]; }

main() {
    if ! is_whole <"$here/plan.sh"; then
        echo "${here#"$root"}/plan.sh is damaged" >&2
        return 1
    fi
    # shellcheck source=/dev/null
    . "$here/plan.sh"
    mv "$here/armed" "$here/undoing" 2>/dev/null && sync "$here"
    if noted armed; then
        echo "cannot rename $here/armed" >&2
        return 1
    fi
    if noted undoing; then undo || return; fi
    clean
}

main
