---
version: 1
gather_facts: false
footprint:
  files_only: true
  # Each family's first file. A bundle's further files are not listed, so this is not complete.
  owns:
    - /usr/local/share/ca-certificates/keel-{certificate_name}.crt
    - /etc/pki/ca-trust/source/anchors/keel-{certificate_name}.crt
    - /etc/pki/trust/anchors/keel-{certificate_name}.crt
    - /etc/ca-certificates/trust-source/anchors/keel-{certificate_name}.crt
    - /etc/ssl/certs/keel-{certificate_name}.pem
  reads:
    - /etc/ssl/certs/ca-certificates.crt
    - /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
    - /var/lib/ca-certificates/ca-bundle.pem
params:
  certificate_name:
    rules:
      - pattern: '[A-Za-z0-9][A-Za-z0-9_.-]{0,99}'
        message: Use up to 100 letters, digits, dots, hyphens and underscores, as in company-ca.
# Unlike a rule, these do not quote the value.
refuse:
  - when: {content: '.*PRIVATE KEY.*'}
    message: holds a private key. Give only the certificate, and treat that key as exposed.
  - when: {content: '(?!.*PRIVATE KEY)(?!.*-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----).*'}
    message: is not a PEM certificate. Give it from its BEGIN CERTIFICATE line to its END line.
rollback:
  with_revert: true
