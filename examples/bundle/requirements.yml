# `keel bundle build` puts all that is listed here into the bundle. Pin each version, as in:
#
# roles:
#   - {name: ntp, src: "https://git.example.com/ansible/ntp.git", scm: git, version: 2.5.0}
# collections:
#   - {name: acme.node, version: 1.4.0}
