#!/bin/sh
# Process 1 of new namespaces: builds a throw-away overlay of the root in $1, and becomes systemd there.
# $2 is shown inside, read-only, as /opt/dependencies.
set -eu
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir upper work root
mount -t overlay overlay -o "lowerdir=/,upperdir=$1/upper,workdir=$1/work" root
cd root
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for folder in dev run opt srv etc/systemd etc/tmpfiles.d etc/sysusers.d; do
    mkdir -p $folder
    mount -t tmpfs -o mode=755 tmpfs $folder
done
mount -t tmpfs tmpfs tmp
for device in null zero full random urandom tty; do cp -a /dev/$device dev/; done
mkdir dev/pts opt/dependencies etc/systemd/system run/units
mount -t devpts -o newinstance devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount --bind -o ro "$2" opt/dependencies
ip link set lo up

# None of the machine's own units is loaded: only empty targets, and a journal.
for target in sysinit basic multi-user; do echo '[Unit]' >run/units/$target.target; done
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\n' >etc/systemd/journald.conf
cat >run/units/systemd-journald.socket <<END
[Unit]
DefaultDependencies=no
[Socket]
ListenStream=/run/systemd/journal/stdout
ListenDatagram=/run/systemd/journal/socket
PassCredentials=yes
END
cat >run/units/systemd-journald.service <<END
[Unit]
DefaultDependencies=no
Requires=systemd-journald.socket
After=systemd-journald.socket
[Service]
Type=notify
ExecStart=/lib/systemd/systemd-journald
StandardOutput=null
END
rm -f etc/machine-id
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id

mkdir run/old
pivot_root . run/old
cd /
umount -l /run/old
exec setpriv --bounding-set=-sys_time,-sys_module,-sys_boot \
    env -i container=test SYSTEMD_UNIT_PATH=/etc/systemd/system:/run/units \
    SYSTEMD_GENERATOR_PATH=/nonexistent SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/nonexistent \
    /lib/systemd/systemd --system --unit=systemd-journald.service
