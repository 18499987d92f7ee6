# spark-submit jobs/scheduled_ranking.py --config conf/example.yml --run-date 2027-01-30
# Every flag of `sparksplit scheduled` is a key here, and flags override this file.
# Relative paths start from the working folder: under a scheduler, set that or make them absolute.

path: build/churn            # `make demo` generates it; or, for a catalog table, table: catalog.schema.name
date_column: day
label: churned
exclude: [customer_id]

store: build/counts
window: 7                    # days to rank, and to check the run date against
# baseline: 2027-01-01..2027-01-14    # check against these days instead
# label_delay: 30                     # days until a row's label arrives
# time_zone: Asia/Tokyo               # where days start; the store remembers it

output: build/rankings       # or output_table: catalog.schema.name
report: build/ranking.html
fail_on: [leak, drift]
