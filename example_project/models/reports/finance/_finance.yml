models:
  - name: member_balances
    config:
      tags: [pii]
