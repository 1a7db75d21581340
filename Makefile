# Every target sets up .venv first, so Python 3.11 or later and make are all that a fresh machine needs.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Every process should find bytecode, even where Python is told not to write it.
BYTECODE := $(BIN)/python -m compileall -q mtiac dialects passes sim

.PHONY: demo test test-slow test-install test-torch-extra lint docs references

# Compile a matrix product, simulate it and check it.
demo: $(VENV)/.base
	$(BIN)/mtiac run examples/matmul.py

test: $(VENV)/.test
	$(BYTECODE)
	$(BIN)/lit -sv test/lit
	$(BIN)/pytest -q -n 2 --dist worksteal -rfEs -m 'not slow' $(PYTEST_FLAGS)

# The exhaustive comparisons, and the larger models.
test-slow: $(VENV)/.test
	$(BIN)/pytest -q -n 2 --dist worksteal -rfEs -m slow $(PYTEST_FLAGS)

# Install a wheel in an empty environment and use it there. It needs the package index.
test-install:
	PYTHON=$(PYTHON) .ci/install

# Resolve the `torch` extra, and test the backend with the Triton that it brings. It needs the package index.
test-torch-extra: $(VENV)/.references
	.ci/torch-extra

# mypy and import-linter do not follow the package-dir mapping, so they get a copy laid out as it is installed.
lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	root=$$PWD && stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && \
	cp -Rp mtiac pyproject.toml "$$stage" && cp -Rp dialects passes sim "$$stage/mtiac" && cd "$$stage" && \
	"$$root/$(BIN)/lint-imports" --no-cache && "$$root/$(BIN)/mypy" --cache-dir "$$root/.mypy_cache" -p mtiac

# Rewrite the manual's generated sections and the outputs that it shows, on the PAGES given or on all.
docs: $(VENV)/.test
	$(BIN)/python test/manual/refresh.py $(PAGES)

# Real Triton and PyTorch, without which the tests that compare with them skip.
references: $(VENV)/.references

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -q --disable-pip-version-check -e .
	$(BYTECODE)
	@touch $@

$(VENV)/.test: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[test]'
	@touch $@ $(VENV)/.base

$(VENV)/.references: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[test,references]'
	@touch $@ $(VENV)/.test $(VENV)/.base
