differential_home: /srv/differential
