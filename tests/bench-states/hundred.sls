{% for n in range(10) %}
/srv/bench/{{ n }}:
  file.directory: [makedirs: true, mode: '0755']
{% endfor %}
{% for n in range(60) %}
/srv/bench/{{ n % 10 }}/{{ n }}.conf:
  file.managed: [source: salt://settings.jinja, template: jinja, context: {number: {{ n }} }]
{% endfor %}
{% for n in range(30) %}
touch /srv/bench/done-{{ n }}:
  cmd.run: [unless: test -e /srv/bench/done-{{ n }}]
{% endfor %}
