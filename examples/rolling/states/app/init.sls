/etc/app/release:
  file.managed:
    - contents_pillar: release
    - makedirs: true

/etc/systemd/system/app.service:
  file.managed:
    - source: salt://app/app.service

app:
  service.enabled:
    - require:
      - file: /etc/systemd/system/app.service
