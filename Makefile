PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/python -m uv
DEMO := GEOAB_HOME="$${GEOAB_HOME:-demo}" $(BIN)/geoab

# Containers often disable the bytecode cache, and each `geoab` process would compile the package.
# By default, glibc returns each freed array to the kernel, and the next one faults it in again.
TEST_ENVIRONMENT := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 \
	MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456

.PHONY: install demo up test test-warehouses lint docs constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(DEMO) demo

up: install
	test -f "$${GEOAB_HOME:-demo}/geoab.toml" || $(DEMO) demo
	$(DEMO) up

test: install
	$(TEST_ENVIRONMENT) $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# geoab with every warehouse's provider, and the engines that tests/engines/ starts.
.venv-warehouses/installed: .venv/installed
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D) --constraint constraints.txt \
		--editable '.[dev,bigquery,databricks,redshift,snowflake,spark]'
	touch $@

.venv-engines/installed: tests/engines/servers/requirements.txt | install
	$(UV) venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D) --requirement $<
	touch $@

# Spark needs Java 17 or later.
test-warehouses: .venv-warehouses/installed .venv-engines/installed
	$(TEST_ENVIRONMENT) .venv-warehouses/bin/python -m pytest tests/engines

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=. $(BIN)/lint-imports

docs: install
	$(BIN)/python docs/generate.py

constraints: install
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-annotate --no-header pyproject.toml --output-file constraints.txt
