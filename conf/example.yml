# spark-submit jobs/scheduled_ranking.py --config conf/example.yml --run-date 2027-01-30
# Every flag of `sparksplit scheduled` is a key here, and flags override this file.

path: build/churn            # `make demo` generates it; or, for a catalog table, table: catalog.schema.name
date_column: day
label: churned
exclude: [customer_id]       # a store keeps category values, IDs too

store: build/counts
window: 7                    # days to rank, and to compare with the 7 before them

output: build/rankings       # or output_table: catalog.schema.name
report: build/ranking.html
fail_on: [leak, psi>0.25]
