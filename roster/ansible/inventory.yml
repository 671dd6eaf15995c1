# brine ssh --roster=ansible --roster-file=roster/ansible/inventory.yml -N shop test.ping
shop:
  children:
    web:
      hosts:
        web[1:2].example.org:
      vars:
        ansible_user: deploy
    db:
      hosts:
        db1:
          ansible_host: 192.0.2.21
          ansible_port: 2222
