{% for n in range(pillar.count) %}
file-{{ n }}:
  file.managed:
    - name: /srv/many/{{ n // 100 }}/{{ n }}
    - contents: number {{ n }}
    - makedirs: true
{% if n %}
    - require: [file: file-{{ n - 1 }}, file: file-{{ n // 2 }}]
{% endif %}
{% endfor %}
