---
version: 1
gather_facts: false
footprint:
  files_only: true
  # No copy is ever put back: the host's programs write the accounts, and the keys are written as the user.
  owns: []
  reads: [/etc/passwd, /etc/group]
  reads_with:
    authorized_keys: # With "/.", the agent reads nothing that a user's link leads to.
      - /home/{user_name}/.ssh/authorized_keys/.
      - /root/.ssh/authorized_keys/.
      - "{home}/.ssh/authorized_keys/."
params:
  user_name:
    rules:
      - pattern: '[A-Za-z_][A-Za-z0-9_.-]{0,31}'
        message: Use up to 32 letters, digits, dots, hyphens and underscores, with a letter first.
  uid:
    rules:
      - pattern: '(?!65535\Z)([0-9]{1,9}|[1-3][0-9]{9})'
        message: Use a number from 0 to 3999999999, other than 65535.
  user_groups:
    rules:
      - pattern: '\w[\w.@ -]{0,255}'
        message: Give one group a line, with no commas.
  shell:
    rules:
      - pattern: '(/[^:\x00-\x1f\x7f]+)?'
        message: Use an absolute path with no colon, as in /bin/bash.
  home:
    rules:
      - pattern: '(/[^:\x00-\x1f\x7f]*)?'
        message: Use an absolute path with no colon, as in /home/alice.
  # A rule quotes the line, so these judge only one that names a key's type. The node checks each key in full.
  authorized_keys:
    rules:
      - pattern: '\ufeff?#.*|(?!(.*\s)?\ufeff?(ssh|ecdsa|sk)-\S+-cert-v01@openssh\.com\s+AAAA).*'
        message: sshd ignores a certificate there. Give its authority's key, after the option cert-authority.
      - pattern: '\ufeff?#.*|(?!(.*\s)?\ufeff?ssh-dss\s+AAAA).*'
        message: sshd no longer accepts DSA. Use an Ed25519, ECDSA or RSA key.
      - pattern: |-
          (?x) \ufeff?\#.* | .*PRIVATE\ KEY.* | (?!(.*\s)?\ufeff?(ssh|ecdsa|sk)-\S+\s+AAAA).*
          | \ufeff? ([\w-]+(="(\\"|[^"])*+")?[,\ \t]+)*?
            ( ssh-ed25519 [\ \t]+ AAAAC3NzaC1lZDI1NTE5AAAAI[A-Za-z0-9+/]{43}
            | (ssh-rsa|ecdsa-sha2-nistp(256|384|521)|sk-(ssh-ed25519|ecdsa-sha2-nistp256)@openssh\.com)
              [\ \t]+ AAAA([A-Za-z0-9+/]{4}){20,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?
            ) (\s.*)?
        message: That key or its options are damaged, cut short or wrapped over lines. Copy it again, on one line.
# Unlike a rule, these do not quote the value.
refuse:
  - when: {authorized_keys: '.*(PRIVATE KEY|PuTTY-User-Key-File).*'}
    message: holds a private key. Give its public key, and treat this one as exposed.
  - when: {authorized_keys: '.*BEGIN SSH2 PUBLIC KEY.*'}
    message: is in PuTTY's format. Convert it with ssh-keygen -i -f FILE.
  - when:
      authorized_keys: |-
        (?x) (?!.*(PRIVATE\ KEY|PuTTY-User-Key-File|BEGIN\ SSH2\ PUBLIC\ KEY))
        (.*\n)? \ufeff?+ (?!\#|[^\n]*(ssh|ecdsa|sk)-\S+[\ \t]+AAAA) [^\n]+ .*
    message: has a line that is not a public key. Give each key on one line, as in its .pub file.
  - when: {exclusive: "true"}
    unless: authorized_keys
    message: &lockout with no key would lock the user out. Give authorized_keys, or remove it.
  - when: {exclusive: "true", authorized_keys: '(?=.)(\ufeff?(#[^\n]*)?(\n|\Z))+'}
    message: *lockout
  - when: {state: absent, user_name: root}
    message: cannot be absent for root. Name another account.
rollback:
  with_revert: true
