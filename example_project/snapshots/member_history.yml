snapshots:
  - name: member_history
    relation: ref('stg_members')
    config:
      unique_key: member_id
      strategy: check
      check_cols: [email, home_branch_id]
      tags: [pii]
