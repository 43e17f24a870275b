# The settings of the Bothy service. docs/configuration.md lists every key.
# After a change: systemctl restart bothy

data_dir: /var/lib/bothy

# Without database.url, Bothy runs a PostgreSQL of its own in data_dir.
#database:
#  url: postgres://bothy:EXAMPLE@db.example.com/bothy

# Bothy listens on loopback until server.listen_addr says otherwise. Behind a proxy on this machine:
#server:
#  public_url: https://bothy.example.com
#  trusted_proxies: [127.0.0.1]

# Outgoing webhooks reach only the hosts that are listed.
#webhook:
#  allowed_hosts: [ci.example.com]
