# A Databricks bundle that runs the scheduled job every night on serverless compute. From this folder:
#   databricks bundle deploy --var table=...,store=...,output_table=...
bundle:
  name: sparksplit

sync:
  paths: [..]

variables:
  table:
    description: The table of rows, as catalog.schema.name
  label:
    description: The column to explain
    default: churned
  date_column:
    description: The column that says which day a row belongs to
    default: day
  store:
    description: A folder for saved counts, such as /Volumes/catalog/schema/volume/counts
  output_table:
    description: The table of results, as catalog.schema.name

artifacts:
  sparksplit:
    type: whl
    path: ..
    build: python -m build --wheel
    dynamic_version: true  # or serverless may keep running a cached wheel of the same version

resources:
  jobs:
    sparksplit_nightly:
      name: sparksplit nightly ranking
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 30 2 * * ?
        timezone_id: UTC
      parameters:
        - name: run_date
          default: yesterday
      environments:
        - environment_key: default
          spec:
            environment_version: "2"
            dependencies: [../dist/*.whl]
      tasks:
        - task_key: rank
          environment_key: default
          disable_auto_optimization: true  # which would retry a night whose checks failed
          python_wheel_task:
            package_name: sparksplit
            entry_point: sparksplit
            parameters:
              - scheduled
              - --table=${var.table}
              - --label=${var.label}
              - --date-column=${var.date_column}
              - --store=${var.store}
              - --output-table=${var.output_table}
              - --run-date={{job.parameters.run_date}}
              - --time-zone=UTC  # that of the schedule
              - --fail-on=leak,drift
