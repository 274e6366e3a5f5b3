# Recorded with `pytest-selectors compile`, so that the example needs no Node.
# In a real project, leave `manifest` out, and the graph is compiled for you.
manifest: ../compiled.json

checks:
  - name: marketing_run_is_complete
    job: {file: ../flows/refresh_slice.yml, name: marketing_at_six}
    expect:
      exactly:
        - campaign_reach
        - loans_by_day
        - newsletter_branches
      reads: none

  - name: marketing_never_rebuilds_finance
    job: {file: ../flows/refresh_slice.yml, name: marketing_at_six}
    expect:
      disjoint_from: tag:finance
    except:
      disjoint_from:
        loans_by_day: a view that both slices read

  - name: every_action_has_a_trigger
    jobs:
      - job: {file: ../flows/refresh_slice.yml, name: marketing_at_six}
      - job: {file: ../flows/refresh_slice.yml, name: finance_monthly}
    expect:
      covers: {command: dataform run}

audit:
  tags: [marketing, finance]
