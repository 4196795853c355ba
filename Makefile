PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help demo test lab notebooks docs bench

help:  ## list the commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.core  ## solve a real data set in both forms, compare them and save a picture
	$(BIN)/python -m svm_qp

test: $(VENV)/.test  ## lint, types, import layers, tests and notebooks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2

lab: $(VENV)/.lab  ## open the course in JupyterLab, from this folder so that its links reach the manual
	$(BIN)/jupyter lab --notebook-dir=. --LabApp.default_url=/lab/tree/notebooks/01_why_slack.ipynb

notebooks: $(VENV)/.test  ## run the notebooks and store their outputs
	$(BIN)/python notebooks/refresh.py

docs: $(VENV)/.test  ## write the API reference from the docstrings
	$(BIN)/python docs/reference.py

bench: $(VENV)/.bench  ## time svm_qp against its peers; DATA=folder of LIBSVM files, ONLY=section names
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: $(VENV)/.core
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
