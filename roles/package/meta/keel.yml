---
version: 1
gather_facts: false
footprint:
  complete: true
  # Each manager's database and holds. A query rewrites rpm's other files, so its directories are not listed whole.
  reads:
    - /etc/os-release
    - /usr/lib/os-release
    - /var/lib/dpkg/status
    - /var/lib/dpkg/updates
    - /var/lib/rpm/Packages
    - /var/lib/rpm/Packages.db
    - /var/lib/rpm/rpmdb.sqlite
    - /var/lib/rpm/rpmdb.sqlite-wal
    - /usr/lib/sysimage/rpm/Packages
    - /usr/lib/sysimage/rpm/Packages.db
    - /usr/lib/sysimage/rpm/rpmdb.sqlite
    - /usr/lib/sysimage/rpm/rpmdb.sqlite-wal
    - /etc/dnf/plugins/versionlock.list
    - /etc/dnf/versionlock.toml
    - /etc/yum/pluginconf.d/versionlock.list
    - /etc/zypp/locks
    - /lib/apk/db/installed
    - /etc/pacman.conf
    - /var/lib/pacman/local
params:
  package_name:
    rules:
      - pattern: '[A-Za-z0-9][A-Za-z0-9_.+-]{0,200}(?<!-)(:[a-z0-9][a-z0-9_-]{0,30}(?<!-))?'
        message: Give exact names, one a line, with no option, pattern, path, version or final "-".
  version:
    rules:
      - pattern: '([A-Za-z0-9][A-Za-z0-9_.+~^:-]{0,200}(?<!-))?'
        message: Give one exact version, as in "1.2.3-1", with no pattern or range.
refuse:
  - when: {package_name: ''}
    message: is empty. Give a package's name.
  - when: {version: '.+', package_name: '.*\n.*'}
    message: fits one package, but package_name lists several. Give each version a NodeConfig of its own.
  - when: {version: '.+', state: absent}
    message: cannot go with state absent, which removes any version. Remove one of them.
  - when: {hold: 'true', state: absent}
    message: cannot be true with state absent. Remove it, or set it to "false" to remove a held package.
rollback:
  why_not: A package's scripts can change anything, and its old version may be on offer no more.
