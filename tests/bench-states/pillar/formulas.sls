nginx:
  server:
    config: {worker_processes: 2}
  servers:
    managed:
      default: {enabled: false}
      site.conf:
        enabled: true
        config:
          - server: [server_name: site.example.org, listen: ['8080 default_server']]

groups:
  staffers: {gid: 4100}
users:
{% for name in ['ada', 'ben', 'cleo'] %}
  {{ name }}:
    uid: {{ 4000 + loop.index }}
    groups: [adm, staffers]
    sudouser: true
    sudo_rules: ['ALL=(root) /usr/bin/systemctl']
    ssh_auth: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f {{ name }}]
{% endfor %}

sshd_config:
  PermitRootLogin: prohibit-password
  PasswordAuthentication: 'no'
  UsePAM: 'yes'
  Banner: /etc/ssh/banner
  Subsystem: sftp /usr/lib/openssh/sftp-server
ssh_config:
  Hosts:
    '*': {ServerAliveInterval: 30}
openssh:
  banner_string: Authorised use only.
