---
version: 1
gather_facts: false
follows: [defaultPackageInterval]
footprint:
  complete: true
  # Each manager's database, holds and marks. A query rewrites rpm's other files, so no directory of its is listed.
  reads:
    - /etc/os-release
    - /usr/lib/os-release
    - /var/lib/dpkg/status
    - /var/lib/dpkg/updates
    - /var/lib/apt/extended_states
    - /var/lib/rpm/Packages
    - /var/lib/rpm/Packages.db
    - /var/lib/rpm/rpmdb.sqlite
    - /var/lib/rpm/rpmdb.sqlite-wal
    - /usr/lib/sysimage/rpm/Packages
    - /usr/lib/sysimage/rpm/Packages.db
    - /usr/lib/sysimage/rpm/rpmdb.sqlite
    - /usr/lib/sysimage/rpm/rpmdb.sqlite-wal
    - /var/lib/dnf/history.sqlite
    - /var/lib/dnf/history.sqlite-wal
    - /usr/lib/sysimage/libdnf5/packages.toml
    - /etc/dnf/plugins/versionlock.list
    - /etc/dnf/versionlock.toml
    - /etc/yum/pluginconf.d/versionlock.list
    - /etc/zypp/locks
    - /var/lib/zypp/AutoInstalled
    - /lib/apk/db/installed
    - /etc/apk/world
    - /etc/pacman.conf
    - /var/lib/pacman/local
params:
  package_name:
    rules:
      - pattern: '[A-Za-z0-9][A-Za-z0-9_.+-]{0,200}(?<!-)(:[a-z0-9][a-z0-9_-]{0,30}(?<!-))?(=.*)?'
        message: Give exact names or name=version items, one a line, with no option, pattern, path or final "-".
      - pattern: '[^=]*(=[A-Za-z0-9][A-Za-z0-9_.+~^:-]{0,200}(?<!-))?'
        message: Give one exact version after "=", as in kubelet=1.34.3, with no pattern or range.
  version:
    rules:
      - pattern: '([A-Za-z0-9][A-Za-z0-9_.+~^:-]{0,200}(?<!-))?'
        message: Give one exact version, as in "1.2.3-1", with no pattern or range.
refuse:
  - when: {package_name: ''}
    message: is empty. Give a package's name.
  - when: {version: '.+', package_name: '.*\n.*'}
    message: fits one package, but package_name lists several. Write each as name=version, and remove version.
  - when: {version: '.+', package_name: '[^\n]*=[^\n]*'}
    message: is given in package_name too. Remove one of them.
  - when: {package_name: '.*=.*', state: absent}
    message: has a version, which cannot go with state absent. Give only names.
  - when: {package_name: '(?m).*^([^=\n]+)(=[^\n]+|)$.*^\1(?!\2$)(=[^\n]+)?$.*'}
    message: lists one package with two versions. Keep one.
  - when: {version: '.+', state: absent}
    message: cannot go with state absent, which removes any version. Remove one of them.
  - when: {hold: 'true', state: absent}
    message: cannot be true with state absent. Remove it, or set it to "false" to remove a held package.
rollback:
  with_revert: true
