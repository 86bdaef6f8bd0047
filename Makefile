BIN := .venv/bin
TOOLS := .tools
UV := $(TOOLS)/uv/bin/uv
PYTHON_VERSION := $(shell cat .python-version)
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --constraints requirements.lock
# Scripts run in a sandbox that needs Linux.
DEMO_PROMPTS := $(shell [ "$$(uname)" = Linux ] && echo basic,code || echo basic)

.PHONY: demo test lint wheel bench llama lock

demo: .venv/installed
	$(BIN)/pytest --llm=answers:examples/right,answers:examples/wrong --prompt=$(DEMO_PROMPTS) -m study

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Installs the wheel, and then the git URL of HEAD, outside the checkout, and runs the README's first example with each.
wheel: .venv/installed
	$(UV) build --quiet --wheel --clear --python $(BIN)/python
	.ci/check-install $(BIN)/python "$$PWD"/dist/*.whl
	.ci/check-install $(BIN)/python "git+file://$$PWD"

# The peer, promptfoo, needs Node.js 26.
bench: .venv/installed-dev
	npm install --silent --prefix $(TOOLS)/promptfoo promptfoo@latest
	$(BIN)/python -m benchmarks $(TOOLS)/promptfoo/node_modules/.bin/promptfoo $(if $(DATA),--data $(DATA))

# Adds GGUF models. This compiles llama.cpp, which takes minutes.
llama: .venv/installed
	$(INSTALL) --editable '.[llama]'

# Pins what pyproject.toml adds. UPGRADE=1 also moves every pin to the latest release.
# The requirements format is used because uv.lock would tie the project to one package index.
lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version $(PYTHON_VERSION) --all-extras --group dev --no-annotate \
		--custom-compile-command 'make lock' $(if $(UPGRADE),--upgrade) --output-file requirements.lock pyproject.toml

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python $(UV)
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --group dev
	touch $@

# uv finds or downloads the interpreter. Where its download host is unreachable, conda-forge has one too.
$(BIN)/python: | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv || { \
		micromamba create --quiet --yes --prefix "$$PWD/$(TOOLS)/python" --channel conda-forge python=$(PYTHON_VERSION) && \
		$(UV) venv --quiet --clear --python "$(TOOLS)/python/bin/python" .venv; }

# Runs outside the checkout, where pyenv's python3 does not obey .python-version. Some systems lack venv, others pip.
$(UV):
	target="$$PWD/$(TOOLS)/uv" && cd / && { python3 -m venv "$$target" && "$$target/bin/pip" install --quiet uv || \
		python3 -m pip install --quiet --upgrade --target "$$target" uv; }
