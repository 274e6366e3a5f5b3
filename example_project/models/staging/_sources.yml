sources:
  - name: desk
    description: The lending desk's own database.
    tables:
      - name: loans
      - name: members
      - name: holds
