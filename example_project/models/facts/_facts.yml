models:
  - name: fct_loans
    description: One row for each loan.
    columns:
      - name: loan_id
        data_tests: [unique, not_null]
      - name: branch_id
        data_tests:
          - relationships:
              arguments: {to: ref('dim_branches'), field: branch_id}

  - name: fct_holds
    columns:
      - name: hold_id
        data_tests: [unique]

  - name: dim_branches
    description: Rebuilt by hand when a branch opens.
    columns:
      - name: branch_id
        data_tests: [unique]
