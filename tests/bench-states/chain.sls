{% for n in range(pillar.count) %}
step-{{ n }}:
  cmd.run:
    - name: echo {{ n }}
    - unless: test -e /tmp/{{ n }}
{% if n %}
    - require: [cmd: step-{{ n - 1 }}]
    - onchanges: [cmd: step-{{ n // 2 }}]
{% endif %}
{% endfor %}
