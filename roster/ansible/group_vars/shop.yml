ansible_ssh_private_key_file: /etc/salt/keys/deploy
log_level: info
