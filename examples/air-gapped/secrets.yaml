# The shapes of the Secrets that keelconfig.yaml names. Fill them in, and keep the result out of Git.
apiVersion: v1
kind: Secret
metadata: {name: mirror-login, namespace: keel-system}
stringData:
  username: nodes
  password: REPLACE
---
apiVersion: v1
kind: Secret
metadata: {name: mirror-tls, namespace: keel-system}
stringData:
  ca.crt: REPLACE # The CA of the mirror's certificate, as PEM. Add tls.crt and tls.key if it asks for a client's.
---
apiVersion: v1
kind: Secret
metadata: {name: mirror-signing-key, namespace: keel-system}
stringData:
  key: REPLACE # What gpg --armor --export prints.
