# Run with `pytest`. After an intended change, run `pytest --selectors-update`.
# A new node is guarded once `pytest --selectors-record` has seen it.

checks:
  - selector: nightly_tables
    expect:
      locked: true
      tests: any
      exactly:
        - daily_report
        - fct_loans
        - member_balances
        - monthly_fines
        - overdue_notices

  - selector: hourly
    expect:
      locked: true
      tests: any
      exactly:
        - fct_holds

  - selector: finance
    expect:
      locked: true
      tests: any
      exactly:
        - fct_loans
        - fine_rates
        - monthly_fines
        - source:desk.loans
        - source:desk.members
        - stg_loans

  - selector: changed
    given:
      state:modified: [stg_loans]
    expect:
      locked: true
      tests: any
      exactly:
        - daily_report
        - fct_loans
        - member_balances
        - monthly_fines
        - overdue_notices
        - stg_loans

  - name: nightly
    job:
      file: "../.github/workflows/refresh.yml"
      name: nightly
      scheduled: true
    expect:
      locked: true
      tests: any
      exactly:
        - daily_report
        - fct_loans
        - member_balances
        - member_history
        - monthly_fines
        - overdue_notices

  - name: hourly_job
    job:
      file: "../.github/workflows/refresh.yml"
      name: hourly
      scheduled: true
    expect:
      locked: true
      tests: any
      exactly:
        - fct_holds

  - name: reference_data
    job:
      file: "../dags/reference_data.py"
      name: reference_data
      scheduled: true
    expect:
      locked: true
      exactly:
        - branches
        - fine_rates

  - name: every_job_together
    jobs: scheduled
    expect:
      covers: config.materialized:table config.materialized:incremental resource_type:snapshot
      reads: none
      overlap: none
    except:
      covers:
        dim_branches: "in no job when this file was written"
      reads:
        dim_branches: "read but not built when this file was written"
        stg_holds: "read but not built when this file was written"
        stg_loans: "read but not built when this file was written"
        stg_members: "read but not built when this file was written"
    may_match_nothing:
      - config.materialized:table
      - config.materialized:incremental
      - resource_type:snapshot

  - name: every_test_is_run
    jobs: scheduled
    members: tests
    expect:
      covers: resource_type:test
    except:
      covers:
        unique_dim_branches_branch_id: "in no job when this file was written"
    may_match_nothing:
      - resource_type:test

audit:
  selectors: true
  jobs: true
  tags: [hourly, nightly, pii, team_circulation, team_finance]
