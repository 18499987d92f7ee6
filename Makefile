PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
RUN = PATH="$(CURDIR)/.venv/bin:$$PATH" scripts/with-java
PYTEST = pytest --quiet --numprocesses 2 --dist loadfile

.PHONY: demo test test-oldest lint bench

demo: .venv/.ready
	.venv/bin/python examples/make_churn.py
	$(RUN) spark-submit jobs/rank_features.py build/churn --label churned --top 5 --report build/report.html
	@echo "The same as a page: build/report.html"

test: .venv/.ready .venv-oldest/.ready .venv-driver/.ready
	$(RUN) $(PYTEST)

test-oldest: .venv-oldest/.ready
	PATH="$(CURDIR)/.venv-oldest/bin:$$PATH" scripts/with-java $(PYTEST)

lint: .venv/.ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/.ready
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(RUN) python -m benchmarks $(SUITES)

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[spark,delta,xlsx,test,lint]'
	touch $@

.venv-oldest/.ready: pyproject.toml constraints-oldest.txt
	$(OLDEST_PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --constraint constraints-oldest.txt --editable '.[spark,xlsx]' \
		hypothesis ipykernel openpyxl psutil pytest pytest-xdist scikit-learn
	touch $@

# One test drives workers on the oldest stack with new libraries. Spark wants one version of Python at both ends.
.venv-driver/.ready: pyproject.toml constraints.txt
	$(OLDEST_PYTHON) -m venv .venv-driver
	.venv-driver/bin/pip install --quiet --constraint constraints.txt --editable .
	touch $@
