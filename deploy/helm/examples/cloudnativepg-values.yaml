# The operator keeps the owner's URL, which follows the primary, in this Secret.
database:
  secret: hookwharf-db-app
  key: uri
networkPolicy:
  database:
    to:
      - podSelector:
          matchLabels: {cnpg.io/cluster: hookwharf-db}
