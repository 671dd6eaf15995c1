{% set root = pillar['web']['root'] %}

web-root:
  file.directory:
    - name: {{ root }}
    - mode: '0750'

web-config:
  file.managed:
    - name: {{ root }}/site.conf
    - source: salt://web/site.conf.jinja
    - template: jinja
    - require:
      - file: web-root

web-reload:
  cmd.run:
    - name: echo reloaded
    - onchanges:
      - file: web-config
