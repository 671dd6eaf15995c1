web:
  # Calls in pillar files run on the master. This one gives its working folder.
  root: {{ salt['environ.get']('PWD') }}/web
  listen:
    - port: 8080
    - port: 8443
      tls: true
