# Two hosts at a time: install the release, reboot into it, and wait until it is healthy.
# Each wave requires the one before, so a failure leaves the later hosts as they were.
{% set release = pillar['release'] | string %}
{% set fleet = salt['saltutil.runner']('manage.status', tgt='web*') %}
{% if fleet.down %}
  {{ raise('not deploying while hosts are down: ' ~ fleet.down | join(', ')) }}
{% endif %}

{% for wave in fleet.up | batch(2) %}
install-{{ loop.index }}:
  salt.state:
    - tgt: {{ wave | json }}
    - tgt_type: list
    - sls: app
    - pillar:
        release: {{ release | json }}
    {%- if not loop.first %}
    - require:
      - salt: healthy-{{ loop.index - 1 }}
    {%- endif %}

reboot-{{ loop.index }}:
  salt.function:
    - name: system.reboot
    - tgt: {{ wave | json }}
    - tgt_type: list
    - onchanges:
      - salt: install-{{ loop.index }}

rebooted-{{ loop.index }}:
  salt.wait_for_ready:
    - tgt: {{ wave | json }}
    - tgt_type: list
    - rebooted: true
    - onchanges:
      - salt: reboot-{{ loop.index }}

healthy-{{ loop.index }}:
  salt.wait_for_ready:
    - tgt: {{ wave | json }}
    - tgt_type: list
    - check: systemctl is-active app && cmp /etc/app/release /run/app/release
    - timeout: 60
    - require:
      - salt: install-{{ loop.index }}
      - salt: rebooted-{{ loop.index }}
{% endfor %}
