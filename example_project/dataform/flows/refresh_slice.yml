id: refresh_slice
namespace: library.analytics

inputs:
  - id: tag
    type: SELECT
    values: [marketing, finance]
    defaults: finance

tasks:
  - id: transform
    type: io.kestra.plugin.dataform.cli.DataformCLI
    beforeCommands:
      - npm install
    commands:
      - dataform run --tags {{ inputs.tag }}

triggers:
  - id: marketing_at_six
    type: io.kestra.plugin.core.trigger.Schedule
    cron: "0 6 * * *"
    inputs:
      tag: marketing

  - id: finance_monthly
    type: io.kestra.plugin.core.trigger.Schedule
    cron: "0 4 1 * *"
