{% for n in range(20) %}
ping-{{ n }}:
  salt.function: [name: test.ping, tgt: '*']
{% endfor %}
