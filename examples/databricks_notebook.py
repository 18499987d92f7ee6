# Databricks notebook source
# MAGIC %md
# MAGIC # Which features say most about churn?
# MAGIC Install sparksplit without its `spark` extra, since Databricks brings its own Spark. Build the wheel with
# MAGIC `python -m build --wheel`, upload it to a volume, and run `%pip install /Volumes/.../sparksplit-*.whl` here.

# COMMAND ----------

import sparksplit as ss

# Made-up rows. For your own, use spark.table("catalog.schema.name").
customers = (
    spark.range(200_000)
    .selectExpr(
        "concat('C', id) AS customer_id",
        "element_at(array('month-to-month', 'one year', 'two years'), 1 + pmod(hash(id, 1), 3)) AS contract",
        "1 + pmod(hash(id, 2), 72) AS tenure",
        "IF(id % 20 = 0, NULL, 20 + pmod(hash(id, 3), 9000) / 100) AS monthly_fee",
        "pmod(hash(id, 4), 100) AS draw",
    )
    .selectExpr("*", "draw < 4 + 35 * int(contract = 'month-to-month') + 20 * int(tenure <= 12) AS churned")
    .drop("draw")
)

# COMMAND ----------

ranking = ss.rank(customers, label="churned")
displayHTML(ranking.to_html())

# COMMAND ----------

# MAGIC %md ## One feature, its bins, and the arithmetic behind its score

# COMMAND ----------

display(ranking["tenure"].bins())
print(ranking["tenure"].split.explain())

# COMMAND ----------

# MAGIC %md ## Every branch is a SQL condition

# COMMAND ----------

display(customers.where(ranking["tenure"].split.branches[0].condition).limit(10))

# COMMAND ----------

# MAGIC %md ## And what would it split on next?

# COMMAND ----------

tree = ss.grow_tree(customers, label="churned", max_depth=2)
displayHTML(tree.to_html())
display(tree.predict(customers).limit(10))
